// A row's largest value, and Σ exp(x - largest), in one pass over `x`.

#include "common/rowwise"

@bind var<storage> x: array<{{vec(x)}}>;

struct Normaliser { peak: f32, sum: f32 }

fn normaliser_of(row: u32, thread: u32) -> Normaliser {
  var peak = -3e38;
  var sum = 0.0;
  for (var i = thread; i < p.width; i += {{THREADS}}u) {
    let value = Vec(x[row * p.width + i]);
    let higher = max(peak, largest(value));
    sum = fma(sum, exp(peak - higher), total(exp(value - higher)));
    peak = higher;
  }
  let row_peak = row_max(peak, thread);
  return Normaliser(row_peak, row_sum(sum * exp(peak - row_peak), thread));
}
