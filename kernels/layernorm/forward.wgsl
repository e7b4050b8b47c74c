// y = weight · (s - mean) / √(variance + eps) + bias over each row, where s = dropout(x) + residual.
//
// A workgroup takes a row. The mean is taken around the row's first value and the variance around the mean, so that a large
// offset cancels nothing. With no bias it is RMSNorm, which takes the mean as 0.

#include "layernorm/row"
#include "common/dropout"

@tensor x;
@tensor residual;
@param first: u32;
@bind var<storage> weight: array<Vec>;
@tensor bias;
@param eps: f32;
// The result in f32, and in f16 for the next matmul. Either may be absent.
@tensor(read_write) y;
@tensor(read_write) half;
// For the backward pass: s, if it is not x, and each row's mean and 1 / √(variance + eps).
@tensor(read_write) joined;
@bind var<storage, read_write> stats: array<vec2f>;

var<private> held: Held;

fn input_at(at: u32) -> Vec {
  if !has_residual { return load_x(at); }
  if p.dropout_threshold == 0u { return load_x(at) + load_residual(at); }
  return fma(load_x(at), keep(elements(p.first * WIDTH + at)), load_residual(at));
}

// s, after the first pass.
fn again(base: u32, item: u32, thread: u32) -> Vec {
  if IS_HELD { return held[slot_of(item)]; }
  return input_at(base + column_of(item, thread));
}

fn run(row: u32, thread: u32) {
  let base = row * WIDTH;
  let anchor = largest(input_at(base));
  var sums = Vec();
  for (var i = 0u; i < ITEMS; i++) {
    held[slot_of(i)] = input_at(base + column_of(i, thread));
    sums += select(Vec(), held[slot_of(i)] - anchor, is_inside(i, thread));
  }
  var mean = 0.0;
  if has_bias { mean = anchor + row_sum(total(sums), thread) / (WIDTH * VEC); }

  var squares = Vec();
  for (var i = 0u; i < ITEMS; i++) {
    let centred = select(Vec(), again(base, i, thread) - mean, is_inside(i, thread));
    squares = fma(centred, centred, squares);
  }
  let rstd = inverseSqrt(row_sum(total(squares), thread) / (WIDTH * VEC) + p.eps);

  for (var i = 0u; i < ITEMS; i++) {
    let column = column_of(i, thread);
    let s = again(base, i, thread);
    let value = fma((s - mean) * rstd, weight[column], load_bias(column));
    if !is_inside(i, thread) { continue; }
    store_joined(base + column, s);
    store_y(base + column, value);
    store_half(base + column, nearest_half(value));
  }
  if thread == 0u { stats[row] = vec2(mean, rstd); }
}
