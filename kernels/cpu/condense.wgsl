// y = the sums of every ROWS rows of x or, with NORMS, the roots of their sums of squares, on whole registers (see lanes.wgsl).
// A workgroup is one subgroup, and takes COLUMNS columns.

#let [READ, WRITTEN] = [{ x }, { y }]
#include "cpu/lanes"

@bind var<storage> x: array<vec4f>;
@bind var<storage, read_write> y: array<vec4f>;
@param rows: u32;
// In vectors of four.
@param width: u32;

var<private> sums: array<f32, COLUMNS / LANES>;

// A row past the last is read again, and dropped.
fn add_row(row: u32, column: u32) {
  let at = bounded(min(row, p.rows - 1u) * p.width + column);
#for i in COLUMNS / LANES
  let value{{i}} = select(0.0, load_x(at + {{(i * LANES) / 4}}u), row < p.rows);
  sums[{{i}}] = fma(value{{i}}, select(1.0, value{{i}}, NORMS), sums[{{i}}]);
#end
}

@compute @workgroup_size({{LANES}})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_invocation_id) invocation: u32) {
  lane = invocation;
  let column = id.x * (COLUMNS / 4);
#for row in ROWS
  add_row(id.y * ROWS + {{row}}u, column);
#end
#for i in COLUMNS / LANES
  store_y(bounded(id.y * p.width + column) + {{(i * LANES) / 4}}u, select(sums[{{i}}], sqrt(sums[{{i}}]), NORMS));
#end
}
