// Copies one operand into panels of PANEL rows (see panels.wgsl), padding K with zeros.
// A workgroup takes four stored lines, and an invocation a 4 x 4 block at a time.

#let STAGE = 'f32'
#let OPERANDS = [['a', a, A_VEC]]
#include "matmul/operands"
#include "matmul/panels"
#include "common/entry"

@bind var panels: texture_storage_2d<rgba32float, write>;

fn run(group: u32, thread: u32) {
  let quads = {{ALONG_K ? 'p.steps' : '(p.a_columns + 3u) / 4u'}};
  for (var quad = thread; quad < quads; quad += {{THREADS}}u) {
#if ALONG_K
    let block = a_block(4u * group, 4u * quad);
    let row = 4u * group;
    let step = quad;
#else
    let block = transpose(a_block(4u * group, 4u * quad));
    let row = 4u * quad;
    let step = group;
#end
    let origin = step_origin(row / {{PANEL}}u, step, {{PANEL}}u);
#for i in 4
    textureStore(panels, origin + vec2u(row % {{PANEL}}u + {{i}}u, 0), block[{{i}}]);
#end
  }
}
