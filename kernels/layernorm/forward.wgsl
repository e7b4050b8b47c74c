// y = weight · (s - mean) / √(variance + eps) + bias over each row, where s = dropout(x) + residual.
//
// A workgroup takes a row. The mean is taken around the row's first value and the variance around the mean, so that a
// large offset cancels nothing.

#include "common/rowwise"

@bind var<storage> x: array<{{vec(x)}}>;
#if residual
#include "common/dropout"
@bind var<storage> residual: array<{{vec(residual)}}>;
@bind var<storage, read_write> joined: array<Vec>;
@param first: u32;
#end
@bind var<storage> weight: array<Vec>;
@bind var<storage> bias: array<Vec>;
@bind var<storage, read_write> y: array<{{vec(y)}}>;
// Each row's mean and 1 / √(variance + eps).
@bind var<storage, read_write> stats: array<vec2f>;
@param eps: f32;

#if residual
fn input(at: u32) -> Vec {
  var value = Vec(x[at]);
  if p.dropout_threshold != 0u { value *= keep(elements(p.first * p.width + at)); }
  return value + Vec(residual[at]);
}
fn again(at: u32) -> Vec { return joined[at]; }
#else
fn input(at: u32) -> Vec { return Vec(x[at]); }
fn again(at: u32) -> Vec { return input(at); }
#end

fn run(row: u32, thread: u32) {
  let base = row * p.width;
  let count = f32(p.width * {{VEC}}u);
  let anchor = largest(input(base));
  var sums = Vec();
  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    let value = input(base + i);
#if residual
    joined[base + i] = value;
#end
    sums += value - anchor;
  }
  let mean = anchor + row_sum(total(sums), thread) / count;

  var squares = Vec();
  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    let centred = again(base + i) - mean;
    squares = fma(centred, centred, squares);
  }
  let rstd = inverseSqrt(row_sum(total(squares), thread) / count + p.eps);

  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    y[base + i] = {{vec(y)}}(fma((again(base + i) - mean) * rstd, weight[i], bias[i]));
  }
  if thread == 0u { stats[row] = vec2(mean, rstd); }
}
