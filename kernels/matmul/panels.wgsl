// The layout that pack.wgsl writes and register.wgsl reads. An operand's rows (A's rows, B's columns) are cut into
// panels. A texel holds four consecutive k of one row; a step is those texels for all of a panel's rows; a panel's steps
// follow each other, 64 to a line of the texture. So the product reads memory in order, whatever the transpose form.

// Steps in a panel.
@param steps: u32;

fn step_origin(panel: u32, step: u32, panel_rows: u32) -> vec2u {
  let at = panel * p.steps + step;
  return vec2u(at % 64u * panel_rows, at / 64u);
}
