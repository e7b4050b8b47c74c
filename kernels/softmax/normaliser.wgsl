// A row's largest value, and Σ exp(x - largest), in one pass over `x`.

#include "common/rowwise"

@tensor x;

struct Normaliser { peak: f32, sum: f32 }

fn merged(a: Normaliser, b: Normaliser) -> Normaliser {
  let peak = max(a.peak, b.peak);
  return Normaliser(peak, fma(a.sum, exp(a.peak - peak), b.sum * exp(b.peak - peak)));
}

// Sums are taken in runs. Added one by one to a sum near 1, a vocabulary's many tiny terms would round away.
const RUN = 32 * THREADS;

fn normaliser_of(row: u32, thread: u32) -> Normaliser {
  var mine = Normaliser(-3e38, 0.0);
  for (var first = thread; first < p.width; first += RUN) {
    var part = Normaliser(-3e38, 0.0);
    for (var i = first; i < min(first + RUN, p.width); i += THREADS) {
      let value = load_x(row * p.width + i);
      let peak = max(part.peak, largest(value));
      part = Normaliser(peak, fma(part.sum, exp(part.peak - peak), total(exp(value - peak))));
    }
    mine = merged(mine, part);
  }
  let peak = row_max(mine.peak, thread);
  return Normaliser(peak, row_sum(mine.sum * exp(mine.peak - peak), thread));
}
