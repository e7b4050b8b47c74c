// dx = y · (dy - Σ dy y) over each row. A workgroup takes a row.

#include "common/rowwise"

@bind var<storage> y: array<{{vec(y)}}>;
@bind var<storage> dy: array<{{vec(dy)}}>;
@bind var<storage, read_write> dx: array<{{vec(dx)}}>;

fn run(row: u32, thread: u32) {
  let first = row * p.width + thread;
  let end = (row + 1u) * p.width;
  var products = Vec();
  for (var at = first; at < end; at += {{THREADS}}u) { products = fma(Vec(dy[at]), Vec(y[at]), products); }
  let expected = row_sum(total(products), thread);
  for (var at = first; at < end; at += {{THREADS}}u) { dx[at] = {{vec(dx)}}(Vec(y[at]) * (Vec(dy[at]) - expected)); }
}
