// dx = y · (dy - Σ dy y) over each row. A workgroup takes a row.

#include "common/rowwise"

@tensor y;
@tensor dy;
@tensor(read_write) dx;

fn run(row: u32, thread: u32) {
  let first = row * p.width + thread;
  let end = (row + 1u) * p.width;
  var products = Vec();
  for (var at = first; at < end; at += THREADS) { products = fma(load_dy(at), load_y(at), products); }
  let expected = row_sum(total(products), thread);
  for (var at = first; at < end; at += THREADS) { store_dx(at, load_y(at) * (load_dy(at) - expected)); }
}
