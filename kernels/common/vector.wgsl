// Lets one source move four values at a time (VEC = 4) or, where a width is no multiple of 4, one.
// Arithmetic is in f32 whatever the storage type.

#let vec = (type) => (VEC === 4 ? `vec4<${type}>` : type)
alias Vec = {{vec('f32')}};
alias Index = {{vec('u32')}};

#if VEC === 4
fn total(v: Vec) -> f32 { return (v.x + v.y) + (v.z + v.w); }
fn dot_add(a: Vec, b: Vec, c: f32) -> f32 { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, c)))); }
fn largest(v: Vec) -> f32 { return max(max(v.x, v.y), max(v.z, v.w)); }
// The positions of a vector's elements, counted in scalars.
fn elements(i: u32) -> Index { return 4u * i + vec4u(0, 1, 2, 3); }
// The i-th of the 4 / VEC vectors in four values.
fn part_of(quad: vec4f, i: u32) -> Vec { return quad; }
#else
fn total(v: Vec) -> f32 { return v; }
fn dot_add(a: Vec, b: Vec, c: f32) -> f32 { return fma(a, b, c); }
fn largest(v: Vec) -> f32 { return v; }
fn elements(i: u32) -> Index { return i; }
fn part_of(quad: vec4f, i: u32) -> Vec { return quad[i]; }
#end

fn sum_or_max(a: f32, b: f32, is_sum: bool) -> f32 { return select(max(a, b), a + b, is_sum); }

// Rounds to the nearest value that f16 holds. Some GPUs would round toward zero, a bias that every layer adds to.
fn nearest_half(x: Vec) -> Vec {
  let bits = bitcast<Index>(x);
  let rounded = (bits + 0xfffu + ((bits >> Index(13)) & Index(1))) & Index(0xffffe000);
  return select(x, bitcast<Vec>(rounded), abs(x) < Vec(65504));
}
