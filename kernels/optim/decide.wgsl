// One workgroup finishes the gradient norm and decides the step: clip it, or skip it and halve the loss scale.

#include "common/rowwise"
#include "optim/state"

@bind var<storage> partials: array<f32>;
@bind var<storage, read_write> state: State;
@param max_norm: f32;
// 1 - β, rounded once on the host.
@param one_minus_beta1: f32;
@param one_minus_beta2: f32;
// The loss scale doubles after this many good steps; never, if 0.
@param growth_interval: f32;

fn run(group: u32, thread: u32) {
  var mine = 0.0;
  for (var i = thread; i < p.width; i += THREADS) { mine += partials[i]; }
  let squares = row_sum(mine, thread);
  if thread != 0u { return; }

  state.skipped = f32(!finite(squares));
  state.norm = sqrt(squares);
  if !finite(squares) {
    state.loss_scale = max(0.5 * state.loss_scale, 1.0);
    state.streak = 0.0;
    return;
  }
  let clip = select(1.0, min(1.0, p.max_norm / (state.norm + 1e-6)), p.max_norm > 0.0);
  state.factor = clip / state.loss_scale;
  state.correction1 += p.one_minus_beta1 * (1.0 - state.correction1);
  state.correction2 += p.one_minus_beta2 * (1.0 - state.correction2);
  state.streak += 1.0;
  if state.streak == p.growth_interval {
    state.loss_scale *= 2.0;
    state.streak = 0.0;
  }
}
