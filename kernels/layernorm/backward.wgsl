// With ŝ the normalised row and g = dy · weight: ds = rstd · (g - mean(g) - ŝ · mean(g ŝ)). That is the residual's gradient, and
// after dropout x's. RMSNorm is not CENTRED, and has no mean(g). A workgroup takes a row.
//
// Given `sums`, the grid's first workgroups take columns instead, for the gradients of the bias and the weight.

#include "layernorm/row"
#include "common/dropout"
#include "reduce/column-gradients"

@bind var<storage> weight: array<Vec>;
@tensor(read_write) dx;
@tensor(read_write) dresidual;
@param accumulate_dx: u32;
@param accumulate_dresidual: u32;
@param first: u32;
@param column_groups: u32;

var<private> g: Held;
var<private> normalised: Held;

fn hold(row: u32, item: u32, thread: u32) {
  let column = column_of(item, thread);
  g[slot_of(item)] = select(Vec(), load_dy(row * WIDTH + column) * weight[column], is_inside(item, thread));
  normalised[slot_of(item)] = (load_joined(row * WIDTH + column) - stats[row].x) * stats[row].y;
}

fn run(group: u32, thread: u32) {
  if has_sums && group < p.column_groups {
    sum_gradients(group, thread);
    return;
  }
  let row = group - p.column_groups;
  let base = row * WIDTH;
  let rstd = stats[row].y;
  var g_sums = Vec();
  var products = Vec();
  for (var i = 0u; i < ITEMS; i++) {
    hold(row, i, thread);
    g_sums += g[slot_of(i)];
    products = fma(g[slot_of(i)], normalised[slot_of(i)], products);
  }
  var mean_g = 0.0;
  if CENTRED { mean_g = row_sum(total(g_sums), thread) / (WIDTH * VEC); }
  let mean_product = row_sum(total(products), thread) / (WIDTH * VEC);

  for (var i = 0u; i < ITEMS; i++) {
    if !is_inside(i, thread) { continue; }
    if !IS_HELD { hold(row, i, thread); }
    let at = base + column_of(i, thread);
    let ds = rstd * (g[slot_of(i)] - mean_g - normalised[slot_of(i)] * mean_product);
    if has_dx {
      var value = ds;
      if p.dropout_threshold != 0u { value *= keep(elements(p.first * WIDTH + at)); }
      if p.accumulate_dx != 0u { value += load_dx(at); }
      store_dx(at, value);
    }
    if has_dresidual {
      var value = ds;
      if p.accumulate_dresidual != 0u { value += load_dresidual(at); }
      store_dresidual(at, value);
    }
  }
}
