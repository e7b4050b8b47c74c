// y = weight · (s - mean) / √(variance + eps) + bias over each row, where s = dropout(x) + residual.
//
// A workgroup takes a row. The mean is taken around the row's first value and the variance around the mean, so that a
// large offset cancels nothing.

#include "common/rowwise"
#include "common/dropout"

@tensor x;
@tensor residual;
// With a residual, s is kept here.
@tensor(read_write) joined;
@param first: u32;
@bind var<storage> weight: array<Vec>;
@bind var<storage> bias: array<Vec>;
@tensor(read_write) y;
// Each row's mean and 1 / √(variance + eps).
@bind var<storage, read_write> stats: array<vec2f>;
@param eps: f32;

fn input(at: u32) -> Vec {
  var value = load_x(at);
  if !has_residual { return value; }
  if p.dropout_threshold != 0u { value *= keep(elements(p.first * p.width + at)); }
  return value + load_residual(at);
}

// s, once the first pass has computed it.
fn again(at: u32) -> Vec {
  if has_residual { return load_joined(at); }
  return load_x(at);
}

fn run(row: u32, thread: u32) {
  let base = row * p.width;
  let count = f32(p.width * VEC);
  let anchor = largest(input(base));
  var sums = Vec();
  for (var i = thread; i < p.width; i += THREADS) {
    let value = input(base + i);
    store_joined(base + i, value);
    sums += value - anchor;
  }
  let mean = anchor + row_sum(total(sums), thread) / count;

  var squares = Vec();
  for (var i = thread; i < p.width; i += THREADS) {
    let centred = again(base + i) - mean;
    squares = fma(centred, centred, squares);
  }
  let rstd = inverseSqrt(row_sum(total(squares), thread) / count + p.eps);

  for (var i = thread; i < p.width; i += THREADS) {
    store_y(base + i, fma((again(base + i) - mean) * rstd, weight[i], bias[i]));
  }
  if thread == 0u { stats[row] = vec2(mean, rstd); }
}
