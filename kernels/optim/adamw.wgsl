// AdamW over a flat buffer, with the gradient unscaled and clipped on the way in, and the f16 copy made on the way out:
//
//   m += (1 - β₁)(g - m)      v += (1 - β₂)(g² - v)      w = w (1 - lr · decay) - lr · m̂ / (√v̂ + eps)

#include "common/elementwise"
#include "optim/state"

@bind var<storage> state: State;
@bind var<storage> grad: array<Vec>;
@bind var<storage, read_write> weight: array<Vec>;
@bind var<storage, read_write> moment1: array<Vec>;
@bind var<storage, read_write> moment2: array<Vec>;
#if half
@bind var<storage, read_write> half: array<{{vec(half)}}>;
#end
@param lr: f32;
@param shrink: f32;
@param rate1: f32;
@param rate2: f32;
@param eps: f32;

fn apply(i: u32) {
  if state.skipped != 0.0 { return; }
  let g = grad[i] * state.factor;
  let m = fma(Vec(p.rate1), g - moment1[i], moment1[i]);
  let v = fma(Vec(p.rate2), g * g - moment2[i], moment2[i]);
  let w = weight[i] * p.shrink - p.lr / state.correction1 * m / (sqrt(v) * inverseSqrt(state.correction2) + p.eps);
  moment1[i] = m;
  moment2[i] = v;
  weight[i] = w;
#if half
  half[i] = {{vec(half)}}(w);
#end
}
