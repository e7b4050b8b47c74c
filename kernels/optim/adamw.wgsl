// AdamW over a flat buffer, with the gradient unscaled and clipped on the way in, and the f16 copy made on the way out:
//
//   m += (1 - β₁)(g - m)      v += (1 - β₂)(g² - v)      w = w (1 - lr · weight decay) - lr · m̂ / (√v̂ + eps)

#include "common/elementwise"
#include "optim/state"

@tensor grad;
@tensor(read_write) weight;
@tensor(read_write) moment1;
@tensor(read_write) moment2;
@tensor(read_write) half;
@bind var<storage> state: State;
@param lr: f32;
@param decay: f32;
@param one_minus_beta1: f32;
@param one_minus_beta2: f32;
@param eps: f32;

fn apply(i: u32) {
  let g = load_grad(i) * state.factor;
  let old_m = load_moment1(i);
  let old_v = load_moment2(i);
  let old_w = load_weight(i);
  let m = fma(Vec(p.one_minus_beta1), g - old_m, old_m);
  let v = fma(Vec(p.one_minus_beta2), g * g - old_v, old_v);
  let w = old_w * p.decay - p.lr / state.correction1 * m / (sqrt(v) * inverseSqrt(state.correction2) + p.eps);
  let skipped = state.skipped != 0.0;
  store_moment1(i, select(m, old_m, skipped));
  store_moment2(i, select(v, old_v, skipped));
  store_weight(i, select(w, old_w, skipped));
  store_half(i, select(w, old_w, skipped));
}
