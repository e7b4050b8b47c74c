// y = gelu(x), or given the upstream gradient dy, y = dy · gelu'(x).

#let [READ, WRITTEN] = [{ x, dy }, { y }]
#include "common/map"
#include "common/gelu"

fn apply(i: u32) {
#if dy
  store_y(i, load_dy(i) * gelu_slope(load_x(i)));
#else
  store_y(i, gelu(load_x(i)));
#end
}
