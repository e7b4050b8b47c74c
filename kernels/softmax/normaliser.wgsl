// A row's largest value, and Σ exp(x - largest), in one pass over `x`.

#include "common/rowwise"

@tensor x;

struct Normaliser { largest_logit: f32, sum: f32 }

fn merged(a: Normaliser, b: Normaliser) -> Normaliser {
  let largest_logit = max(a.largest_logit, b.largest_logit);
  return Normaliser(largest_logit, fma(a.sum, exp(a.largest_logit - largest_logit), b.sum * exp(b.largest_logit - largest_logit)));
}

// Sums are taken in runs. Added one by one to a sum near 1, a vocabulary's many tiny terms would round away.
const RUN = 32 * THREADS;

fn normaliser_of(row: u32, thread: u32) -> Normaliser {
  var mine = Normaliser(-3e38, 0.0);
  for (var first = thread; first < p.width; first += RUN) {
    var part = Normaliser(-3e38, 0.0);
    for (var i = first; i < min(first + RUN, p.width); i += THREADS) {
      let value = load_x(row * p.width + i);
      let largest_logit = max(part.largest_logit, largest(value));
      part = Normaliser(largest_logit, fma(part.sum, exp(part.largest_logit - largest_logit), total(exp(value - largest_logit))));
    }
    mine = merged(mine, part);
  }
  let largest_logit = row_max(mine.largest_logit, thread);
  return Normaliser(largest_logit, row_sum(mine.sum * exp(mine.largest_logit - largest_logit), thread));
}
