// y = gelu(x), or given the upstream gradient dy, y = dy · gelu'(x).

#include "common/elementwise"
#include "common/gelu"

@tensor x;
@tensor dy;
@tensor(read_write) y;

fn apply(i: u32) {
  if has_dy {
    store_y(i, load_dy(i) * gelu_slope(load_x(i)));
  } else {
    store_y(i, gelu(load_x(i)));
  }
}
