// Subgroup matrices of FRAGMENT_M x FRAGMENT_N x FRAGMENT_K, with f16 operands and f32 sums. Include this first.

enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);

// These types name their columns first.
alias Left = subgroup_matrix_left<f16, FRAGMENT_K, FRAGMENT_M>;
alias Right = subgroup_matrix_right<f16, FRAGMENT_N, FRAGMENT_K>;
alias Sums = subgroup_matrix_result<f32, FRAGMENT_N, FRAGMENT_M>;

// A chunk is 16 bytes, the widest load: eight f16 values.
const CHUNK = 8;

fn chunk_of(low: vec4f, high: vec4f) -> vec4u {
  return vec4u(bitcast<vec2u>(vec4<f16>(low)), bitcast<vec2u>(vec4<f16>(high)));
}

fn values_of(chunk: vec4u) -> mat2x4f {
  return mat2x4f(vec4f(bitcast<vec4<f16>>(chunk.xy)), vec4f(bitcast<vec4<f16>>(chunk.zw)));
}
