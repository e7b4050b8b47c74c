// With ŝ the normalised row and g = dy · weight: ds = rstd · (g - mean(g) - ŝ · mean(g ŝ)).
// That is the residual's gradient, and after dropout x's. The weight's and the bias's come from reduce/columns.wgsl.

#include "common/rowwise"
#include "common/dropout"

@bind var<storage> dy: array<{{vec(dy)}}>;
@bind var<storage> joined: array<{{vec(joined)}}>;
@bind var<storage> weight: array<Vec>;
@bind var<storage> stats: array<vec2f>;
#if dx
@bind var<storage, read_write> dx: array<{{vec(dx)}}>;
@param accumulate_dx: u32;
#end
#if dresidual
@bind var<storage, read_write> dresidual: array<{{vec(dresidual)}}>;
@param accumulate_dresidual: u32;
#end
@param first: u32;

fn run(row: u32, thread: u32) {
  let base = row * p.width;
  let mean = stats[row].x;
  let rstd = stats[row].y;
  var sums = Vec();
  var products = Vec();
  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    let g = Vec(dy[base + i]) * weight[i];
    sums += g;
    products = fma(g, (Vec(joined[base + i]) - mean) * rstd, products);
  }
  let count = f32(p.width * {{VEC}}u);
  let mean_g = row_sum(total(sums), thread) / count;
  let mean_product = row_sum(total(products), thread) / count;

  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    let at = base + i;
    let ds = rstd * (Vec(dy[at]) * weight[i] - mean_g - (Vec(joined[at]) - mean) * rstd * mean_product);
#for [name, type] in [['dx', dx], ['dresidual', dresidual]].filter(([, bound]) => bound)
    {
      var value = ds;
#if name === 'dx'
      if p.dropout_threshold != 0u { value *= keep(elements(p.first * p.width + at)); }
#end
      if p.accumulate_{{name}} != 0u { value += Vec({{name}}[at]); }
      {{name}}[at] = {{vec(type)}}(value);
    }
#end
  }
}
