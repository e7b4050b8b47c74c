// A row's term of the loss, weight · (log Σ exp(x) - x[label]), straight from the logits. A workgroup takes a row.

#include "softmax/normaliser"

@bind var<storage> labels: array<u32>;
@bind var<storage> weights: array<f32>;
@bind var<storage, read_write> terms: array<f32>;
@bind var<storage, read_write> stats: array<vec2f>;

fn run(row: u32, thread: u32) {
  let normaliser = normaliser_of(row, thread);
  if thread != 0u { return; }
  let label = labels[row];
  let logit = vec4f(load_x(row * p.width + label / VEC))[label % VEC];
  terms[row] = weights[row] * (log(normaliser.sum) + (normaliser.maximum - logit));
  stats[row] = vec2(normaliser.maximum, 1.0 / normaliser.sum);
}
