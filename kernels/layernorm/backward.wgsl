// With ŝ the normalised row and g = dy · weight: ds = rstd · (g - mean(g) - ŝ · mean(g ŝ)).
// That is the residual's gradient, and after dropout x's. The weight's and the bias's come from reduce/columns.wgsl.

#include "common/rowwise"
#include "common/dropout"

@tensor dy;
@tensor joined;
@bind var<storage> weight: array<Vec>;
@bind var<storage> stats: array<vec2f>;
@tensor(read_write) dx;
@tensor(read_write) dresidual;
@param accumulate_dx: u32;
@param accumulate_dresidual: u32;
@param first: u32;

fn run(row: u32, thread: u32) {
  let base = row * p.width;
  let mean = stats[row].x;
  let rstd = stats[row].y;
  var sums = Vec();
  var products = Vec();
  for (var i = thread; i < p.width; i += THREADS) {
    let g = load_dy(base + i) * weight[i];
    sums += g;
    products = fma(g, (load_joined(base + i) - mean) * rstd, products);
  }
  let count = f32(p.width * VEC);
  let mean_g = row_sum(total(sums), thread) / count;
  let mean_product = row_sum(total(products), thread) / count;

  for (var i = thread; i < p.width; i += THREADS) {
    let at = base + i;
    let ds = rstd * (load_dy(at) * weight[i] - mean_g - (load_joined(at) - mean) * rstd * mean_product);
    if has_dx {
      var value = ds;
      if p.dropout_threshold != 0u { value *= keep(elements(p.first * p.width + at)); }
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
