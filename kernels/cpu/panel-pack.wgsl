// Lays an operand out for panel.wgsl, as [block of k][panel][k in the block][WIDTH rows of A or columns of B].
// Past K there are zeros, and past the last row or column it repeats.
//
// A workgroup is one invocation, which moves RUN neighbours from each of LINES stored lines, with no loop (see lanes.wgsl).
// WHOLE says that no run crosses the end of its line.

#let [READ, WRITTEN] = [{}, {}]
#include "cpu/lanes"

@bind var<storage> a: array<{{a}}>;
@bind var<storage, read_write> panels: array<vec4f>;
// The operand's lines, its columns, their stride and the first column.
@param window: vec4u;
@param block: u32;

#let inside = (line, i) => (K_MAJOR ? !WHOLE && `column + ${i}u < p.window.y` : `inside${line}`)
#let stored = (line, i) => `f32(a[start${line} + ${WHOLE ? `${i}u` : `min(column + ${i}u, p.window.y - 1u)`}])`
#let element = (line, i) => (inside(line, i) ? `select(0.0, ${stored(line, i)}, ${inside(line, i)})` : stored(line, i))
#let place = (outer, k) => Math.floor(outer / WIDTH) * WIDTH * BLOCK + k * WIDTH + (outer % WIDTH)
#let cells = Array.from({ length: LINES * RUN }, (_, at) => [Math.floor(at / RUN), at % RUN])
#let moves = cells.map(([line, i]) => [K_MAJOR ? place(line, i) : place(i, line), element(line, i)]).sort(([x], [y]) => x - y)

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
  let line = id.y * {{LINES}}u;
  let column = id.x * {{RUN}}u;
#for i in LINES
  let inside{{i}} = line + {{i}}u < p.window.x;
  let start{{i}} = bounded(min(line + {{i}}u, p.window.x - 1u) * p.window.z + p.window.w{{WHOLE ? ' + column' : ''}});
#end
  let outer = {{K_MAJOR ? 'line' : 'column'}};
  let k = {{K_MAJOR ? 'column' : 'line'}};
  let panel = k / {{BLOCK}}u * p.block + outer / {{WIDTH}}u * {{WIDTH * BLOCK}}u;
  let to = bounded((panel + k % {{BLOCK}}u * {{WIDTH}}u + outer % {{WIDTH}}u) / 4u);
#for quad in moves.length / 4
  panels[to + {{moves[4 * quad][0] / 4}}u] = vec4({{moves.slice(4 * quad, 4 * quad + 4).map(([, value]) => value)}});
#end
}
