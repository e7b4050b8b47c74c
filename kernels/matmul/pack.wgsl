// Copies one operand into panels of PANEL rows (see panels.wgsl), padding K with zeros.

#let STAGE = 'f32'
#let OPERANDS = [['a', a, A_VEC]]
#include "matmul/operands"
#include "matmul/panels"
#include "common/entry"

@bind var panels: texture_storage_2d<rgba32float, write>;

#if ALONG_K
// An invocation takes a stored line.
fn run(group: u32, thread: u32) {
  let row = group * {{THREADS}}u + thread;
  for (var step = 0u; step < p.steps; step++) {
    textureStore(panels, step_origin(row / {{PANEL}}u, step, {{PANEL}}u) + vec2u(row % {{PANEL}}u, 0), a_quad(row, 4u * step));
  }
}
#else
// A workgroup takes a step's four stored lines, and an invocation a 4 x 4 block at a time.
fn run(step: u32, thread: u32) {
  for (var row = 4u * thread; row < p.a_columns; row += {{4 * THREADS}}u) {
    let block = transpose(a_block(4u * step, row));
    let origin = step_origin(row / {{PANEL}}u, step, {{PANEL}}u) + vec2u(row % {{PANEL}}u, 0);
#for i in 4
    textureStore(panels, origin + vec2u({{i}}, 0), block[{{i}}]);
#end
  }
}
#end
