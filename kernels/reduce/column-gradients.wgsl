// sums[c] (+)= Σ_r dy[r, c]: a bias's gradient. Given layernorm's input, `joined`, and its row statistics, also
// weighted[c] (+)= Σ_r dy[r, c] · (joined[r, c] - mean_r) · rstd_r: the gradient of its weight.

#include "reduce/column-sums"

@tensor dy;
@tensor joined;
@tensor(read_write) sums;
@tensor(read_write) weighted;
@param accumulate_sums: u32;
@param accumulate_weighted: u32;
@param rows: u32;
#if joined
@bind var<storage> stats: array<vec2f>;
#else
var<private> stats: array<vec2f, 1>;
#end

var<workgroup> shares: array<vec4f, 2 * THREADS>;

fn share(at: u32, value: vec4f) { shares[at] = value; }
fn shared_at(at: u32) -> vec4f { return shares[at]; }

fn summand(row: u32, column: u32) -> mat2x4f {
  let value = load_dy(row * p.width + column);
  var product = Vec();
  if has_weighted { product = value * (load_joined(row * p.width + column) - stats[row].x) * stats[row].y; }
  return mat2x4f(vec4f(value), vec4f(product));
}

fn sum_gradients(group: u32, thread: u32) {
  var column = sum_column(group, thread, p.rows, p.width);
  if !column.mine { return; }
  if p.accumulate_sums != 0u { column.sums[0] += load_sums(column.index); }
  if p.accumulate_weighted != 0u { column.sums[1] += load_weighted(column.index); }
  store_sums(column.index, part_of(column.sums[0], 0));
  store_weighted(column.index, part_of(column.sums[1], 0));
}
