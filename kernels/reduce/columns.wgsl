// sums[c] (+)= Σ_r dy[r, c]: a bias's gradient. Given layernorm's input x and its row statistics, also
// weighted[c] (+)= Σ_r dy[r, c] · (x[r, c] - mean_r) · rstd_r: the gradient of its weight.
//
// A workgroup takes COLUMNS vectors of every row. COLUMN_LANES invocations share each, and add up in a fixed order.

#include "common/vector"
#include "common/entry"

@tensor dy;
@tensor x;
@tensor(read_write) sums;
@tensor(read_write) weighted;
@param accumulate_sums: u32;
@param accumulate_weighted: u32;
@param rows: u32;
@param width: u32;
#if x
@bind var<storage> stats: array<vec2f>;
#else
var<private> stats: array<vec2f, 1>;
#end

const COLUMNS = THREADS / COLUMN_LANES;

var<workgroup> partial_sums: array<Vec, THREADS>;
var<workgroup> partial_weighted: array<Vec, THREADS>;

fn run(group: u32, thread: u32) {
  let column = group * COLUMNS + thread % COLUMNS;
  let inside = column < p.width;
  var my_sums = Vec();
  var my_weighted = Vec();
  for (var row = thread / COLUMNS; row < p.rows && inside; row += COLUMN_LANES) {
    let value = load_dy(row * p.width + column);
    my_sums += value;
    if has_x { my_weighted += value * (load_x(row * p.width + column) - stats[row].x) * stats[row].y; }
  }
  if COLUMN_LANES > 1 {
    partial_sums[thread] = my_sums;
    if has_x { partial_weighted[thread] = my_weighted; }
    workgroupBarrier();
  }
  if thread >= COLUMNS || !inside { return; }
  for (var lane = 1u; lane < COLUMN_LANES; lane++) {
    my_sums += partial_sums[thread + lane * COLUMNS];
    if has_x { my_weighted += partial_weighted[thread + lane * COLUMNS]; }
  }
  if p.accumulate_sums != 0u { my_sums += load_sums(column); }
  if p.accumulate_weighted != 0u { my_weighted += load_weighted(column); }
  store_sums(column, my_sums);
  store_weighted(column, my_weighted);
}
