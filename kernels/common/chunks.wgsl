// A chunk is 16 bytes, the widest load. It holds CHUNK values: eight of f16, or four of f32.

#if CHUNK === 8
alias Operand = f16;

fn chunk_of(low: vec4f, high: vec4f) -> vec4u {
  return vec4u(bitcast<vec2u>(vec4<f16>(low)), bitcast<vec2u>(vec4<f16>(high)));
}

fn values_of(chunk: vec4u) -> mat2x4f {
  return mat2x4f(vec4f(bitcast<vec4<f16>>(chunk.xy)), vec4f(bitcast<vec4<f16>>(chunk.zw)));
}
#else
alias Operand = f32;

fn chunk_of(low: vec4f, high: vec4f) -> vec4u { return bitcast<vec4u>(low); }
fn values_of(chunk: vec4u) -> mat2x4f { return mat2x4f(bitcast<vec4f>(chunk), vec4f()); }
#end
