// Lets one source move four values at a time (VEC = 4) or, where a width is no multiple of 4, one.
// Arithmetic is in f32 whatever the storage type.

#let vec = (type) => (VEC === 4 ? `vec4<${type}>` : type)
alias Vec = {{vec('f32')}};
alias Index = {{vec('u32')}};

#if VEC === 4
fn total(v: Vec) -> f32 { return (v.x + v.y) + (v.z + v.w); }
fn largest(v: Vec) -> f32 { return max(max(v.x, v.y), max(v.z, v.w)); }
// The positions of a vector's elements, counted in scalars.
fn elements(i: u32) -> Index { return 4u * i + vec4u(0, 1, 2, 3); }
#else
fn total(v: Vec) -> f32 { return v; }
fn largest(v: Vec) -> f32 { return v; }
fn elements(i: u32) -> Index { return i; }
#end
