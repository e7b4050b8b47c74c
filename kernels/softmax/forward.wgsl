// y = exp(x) / Σ exp(x) over each row. A workgroup takes a row.

#include "softmax/normaliser"

@bind var<storage, read_write> y: array<{{vec(y)}}>;

fn run(row: u32, thread: u32) {
  let normaliser = normaliser_of(row, thread);
  let share = 1.0 / normaliser.sum;
  for (var at = row * p.width + thread; at < (row + 1u) * p.width; at += {{THREADS}}u) {
    y[at] = {{vec(y)}}(exp(Vec(x[at]) - normaliser.peak) * share);
  }
}
