// y = exp(x) / Σ exp(x) over each row. A workgroup takes a row.

#include "softmax/normaliser"

@tensor(read_write) y;

fn run(row: u32, thread: u32) {
  let normaliser = normaliser_of(row, thread);
  let share = 1.0 / normaliser.sum;
  for (var at = row * p.width + thread; at < (row + 1u) * p.width; at += THREADS) {
    store_y(at, exp(load_x(at) - normaliser.maximum) * share);
  }
}
