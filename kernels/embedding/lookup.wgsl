// y[row] (+)= table[ids[row]]. A workgroup takes a row.
// `table` may be a window of a larger one; ids outside it are left to the dispatch for their own window.

#include "common/rowwise"

@tensor table;
@bind var<storage> ids: array<u32>;
@tensor(read_write) y;
@param table_first: u32;
@param table_rows: u32;
@param accumulate: u32;

fn run(row: u32, thread: u32) {
  // An id below the window wraps around to above it.
  let id = ids[row] - p.table_first;
  if id >= p.table_rows { return; }
  for (var i = thread; i < p.width; i += THREADS) {
    var value = load_table(id * p.width + i);
    if p.accumulate != 0u { value += load_y(row * p.width + i); }
    store_y(row * p.width + i, value);
  }
}
