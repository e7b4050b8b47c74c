// out (+)= VALUE, an expression in the operands a, b, c, y and dy, at every place in a space of RANK axes, at most four.
//
// Each tensor is reached through strides of its own. So a stride of 0 broadcasts, and with VALUE = a this is a strided copy.

#include "common/elementwise"
#include "core/math"

// Of the axes, with unused ones first. The last is counted in vectors.
@param lengths: vec4u;
@param accumulate: u32;
// An operand that is no tensor is a number.
@param numbers: vec4f;

@tensor a;
@tensor b;
@tensor c;
@tensor y;
@tensor dy;
@tensor(read_write) out;

// Strides count a tensor's vectors or, if it is broadcast along the last axis and so is in SCALARS, its values.
@param a_strides: vec4u;
@param b_strides: vec4u;
@param c_strides: vec4u;
@param y_strides: vec4u;
@param dy_strides: vec4u;
@param out_strides: vec4u;
@param a_start: u32;
@param b_start: u32;
@param c_start: u32;
@param y_start: u32;
@param dy_start: u32;
@param out_start: u32;

fn place_of(index: u32) -> vec4u {
  var place = vec4u();
  var rest = index;
  // Dividing is slow, so unused axes are skipped.
  for (var axis = 3; axis > 4 - RANK; axis--) {
    let next = rest / p.lengths[axis];
    place[axis] = rest - next * p.lengths[axis];
    rest = next;
  }
  place[4 - RANK] = rest;
  return place;
}

fn value_of(a: Vec, b: Vec, c: Vec, y: Vec, dy: Vec) -> Vec {
  return {{VALUE}};
}

fn apply(i: u32) {
  let place = place_of(i);
  var value = value_of(
    select(Vec(p.numbers.x), load_a(p.a_start + dot(place, p.a_strides)), has_a),
    select(Vec(p.numbers.y), load_b(p.b_start + dot(place, p.b_strides)), has_b),
    select(Vec(p.numbers.z), load_c(p.c_start + dot(place, p.c_strides)), has_c),
    load_y(p.y_start + dot(place, p.y_strides)),
    load_dy(p.dy_start + dot(place, p.dy_strides)),
  );
  let at = p.out_start + dot(place, p.out_strides);
  if p.accumulate != 0u { value += load_out(at); }
  store_out(at, value);
}
