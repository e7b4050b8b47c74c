// dx = upstream · weight · (softmax(x) - onehot(label)). The probabilities are never stored.

#include "common/rowwise"

@tensor x;
@bind var<storage> labels: array<u32>;
@bind var<storage> weights: array<f32>;
@bind var<storage> stats: array<vec2f>;
@bind var<storage> upstream: array<f32>;
@tensor(read_write) dx;

fn run(row: u32, thread: u32) {
  let scale = upstream[0] * weights[row];
  let stat = stats[row];
  let label = Index(labels[row]);
  for (var i = thread; i < p.width; i += THREADS) {
    let probability = exp(load_x(row * p.width + i) - stat.x) * stat.y;
    store_dx(row * p.width + i, scale * (probability - Vec(elements(i) == label)));
  }
}
