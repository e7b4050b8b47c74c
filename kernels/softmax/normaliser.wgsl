// A row's largest value, and Σ exp(x - largest), in one pass over `x`.

#include "common/rowwise"

@tensor x;

struct Normaliser { maximum: f32, sum: f32 }

fn merged(a: Normaliser, b: Normaliser) -> Normaliser {
  let maximum = max(a.maximum, b.maximum);
  return Normaliser(maximum, fma(a.sum, exp(a.maximum - maximum), b.sum * exp(b.maximum - maximum)));
}

// Sums are taken in runs. Added one by one to a sum near 1, a vocabulary's many tiny terms would round away.
const RUN = 32 * THREADS;

fn normaliser_of(row: u32, thread: u32) -> Normaliser {
  var mine = Normaliser(-3e38, 0.0);
  for (var first = thread; first < p.width; first += RUN) {
    var part = Normaliser(-3e38, 0.0);
    for (var i = first; i < min(first + RUN, p.width); i += THREADS) {
      let value = load_x(row * p.width + i);
      let maximum = max(part.maximum, largest(value));
      part = Normaliser(maximum, fma(part.sum, exp(part.maximum - maximum), total(exp(value - maximum))));
    }
    mine = merged(mine, part);
  }
  let maximum = row_max(mine.maximum, thread);
  return Normaliser(maximum, row_sum(mine.sum * exp(mine.maximum - maximum), thread));
}
