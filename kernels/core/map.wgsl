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

const RANK = {{RANK}};

// Those in SCALARS are broadcast along the last axis, and so hold no vectors. Strides count an array's own elements.
#let element = (name, type) => (SCALARS.includes(` ${name} `) ? type : vec(type))
#for [name, type] in Object.entries({ a, b, c, y, dy, out }).filter(([, type]) => type)
@bind var<storage, {{name === 'out' ? 'read_write' : 'read'}}> {{name}}: array<{{element(name, type)}}>;
@param {{name}}_strides: vec4u;
@param {{name}}_start: u32;
#end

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
#for [name, type] in Object.entries({ a, b, c, y, dy })
    Vec({{type ? `${element(name, 'f32')}(${name}[p.${name}_start + dot(place, p.${name}_strides)])` : `p.numbers[${'abc'.indexOf(name) & 3}]`}}),
#end
  );
  let at = p.out_start + dot(place, p.out_strides);
  if p.accumulate != 0u { value += Vec(out[at]); }
  out[at] = {{vec(out)}}(value);
}
