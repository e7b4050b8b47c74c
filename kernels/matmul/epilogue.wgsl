// What every variant does with a finished sum: c (+)= activation(sum + bias) + residual.
// `before`, if bound, gets the activation's input for the backward pass.
// The output is a window of m rows and n columns, from column `c_start` of rows `c_stride` long.

#include "common/vector"
#if ACTIVATION
#include "common/gelu"
#end

#if bias
@bind var<storage> bias: array<{{vec(bias)}}>;
#end
#if residual
@bind var<storage> residual: array<{{vec(residual)}}>;
#end
#if before
@bind var<storage, read_write> before: array<{{vec(before)}}>;
#end
@bind var<storage, read_write> c: array<{{vec(c)}}>;
@param m: u32;
@param n: u32;
@param c_stride: u32;
@param c_start: u32;
@param accumulate: u32;

#if c === 'f16'
// Rounds to the nearest value that f16 holds. Some GPUs would round toward zero, a bias that every layer adds to.
fn nearest_half(x: Vec) -> Vec {
  let bits = bitcast<Index>(x);
  let rounded = (bits + 0xfffu + ((bits >> Index(13)) & Index(1))) & Index(0xffffe000);
  return select(x, bitcast<Vec>(rounded), abs(x) < Vec(65504));
}
#end

fn finish_vector(row: u32, column: u32, sum: Vec) {
  let at = (row * p.c_stride + p.c_start + column) / {{VEC}}u;
  var value = sum;
#if bias
  value += Vec(bias[(p.c_start + column) / {{VEC}}u]);
#end
#if before
  before[at] = {{vec(before)}}(value);
#end
#if ACTIVATION
  value = gelu(value);
#end
#if residual
  value += Vec(residual[at]);
#end
  if p.accumulate != 0u { value += Vec(c[at]); }
  c[at] = {{vec(c)}}({{c === 'f16' ? 'nearest_half(value)' : 'value'}});
}

// Takes four neighbouring sums, from a column that is a multiple of 4. Under split K, each slice has m rows of its own.
fn finish(slice: u32, row: u32, column: u32, sums: vec4f) {
#for i in 4 / VEC
  if row < p.m && column + {{i}}u < p.n {
    finish_vector(slice * p.m + row, column + {{i}}u, sums{{VEC === 4 ? '' : `[${i}]`}});
  }
#end
}
