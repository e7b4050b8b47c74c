// y = silu(gate) · up, where a row of x is the gate and then up. Given the upstream gradient dy, y is x's gradient instead.

#include "common/elementwise"

@tensor x;
@tensor dy;
@tensor(read_write) y;

// `i` counts the vectors of the result, in rows of WIDTH.
fn apply(i: u32) {
  let at = i + i / WIDTH * WIDTH;
  let gate = load_x(at);
  let up = load_x(at + WIDTH);
  // The bound keeps the exponential finite.
  let sigmoid = 1.0 / (1.0 + exp(min(-gate, Vec(80.0))));
  if has_dy {
    let scaled = load_dy(i) * sigmoid;
    store_y(at, scaled * up * fma(gate, 1.0 - sigmoid, Vec(1.0)));
    store_y(at + WIDTH, scaled * gate);
  } else {
    store_y(i, gate * sigmoid * up);
  }
}
