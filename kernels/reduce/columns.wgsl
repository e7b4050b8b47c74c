// sums[c] (+)= Σ_r dy[r, c]: a bias's gradient. Given layernorm's input x and its row statistics, also
// weighted[c] (+)= Σ_r dy[r, c] · (x[r, c] - mean_r) · rstd_r: the gradient of its weight.
//
// A workgroup takes COLUMNS vectors of every row. COLUMN_LANES invocations share each, and add up in a fixed order.

#let THREADS = COLUMNS * COLUMN_LANES
#let outputs = x ? ['sums', 'weighted'] : ['sums']
#include "common/vector"
#include "common/entry"

@bind var<storage> dy: array<{{vec(dy)}}>;
#if x
@bind var<storage> x: array<{{vec(x)}}>;
@bind var<storage> stats: array<vec2f>;
#end
#for name in outputs
@bind var<storage, read_write> {{name}}: array<Vec>;
@param accumulate_{{name}}: u32;
#if COLUMN_LANES > 1
var<workgroup> partial_{{name}}: array<Vec, {{THREADS}}>;
#end
#end
@param rows: u32;
@param width: u32;

fn run(group: u32, thread: u32) {
  let column = group * {{COLUMNS}}u + thread % {{COLUMNS}}u;
  let inside = column < p.width;
  var my_sums = Vec();
  var my_weighted = Vec();
  for (var row = thread / {{COLUMNS}}u; row < p.rows && inside; row += {{COLUMN_LANES}}u) {
    let value = Vec(dy[row * p.width + column]);
    my_sums += value;
#if x
    my_weighted += value * (Vec(x[row * p.width + column]) - stats[row].x) * stats[row].y;
#end
  }
#if COLUMN_LANES > 1
#for name in outputs
  partial_{{name}}[thread] = my_{{name}};
#end
  workgroupBarrier();
#end
  if thread >= {{COLUMNS}}u || !inside { return; }
#for name in outputs
#for lane in COLUMN_LANES - 1
  my_{{name}} += partial_{{name}}[thread + {{(lane + 1) * COLUMNS}}u];
#end
  if p.accumulate_{{name}} != 0u { my_{{name}} += {{name}}[column]; }
  {{name}}[column] = my_{{name}};
#end
}
