// One pass of a reduction. x is slabs of `length` vectors, and each is folded into `width` of them:
//
//   y[slab, j] = scale · COMBINE over k of x[slab, j + k · width]
//
// Neighbouring invocations read neighbouring addresses, and the order of every sum is fixed.

#include "common/elementwise"

@tensor x;
@tensor(read_write) y;
@param length: u32;
@param width: u32;
@param scale: f32;

fn combine(a: Vec, b: Vec) -> Vec {
  return {{COMBINE}};
}

fn apply(i: u32) {
  let slab = i / p.width;
  let end = (slab + 1u) * p.length;
  let first = slab * p.length + i - slab * p.width;
  var value = load_x(first);
  for (var at = first + p.width; at < end; at += p.width) {
    value = combine(value, load_x(at));
  }
  store_y(i, p.scale * value);
}
