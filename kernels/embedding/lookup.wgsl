// y[row] (+)= Σ table[ids[row]] over up to three tables. A workgroup takes a row.
// A table may be a window of a larger one. Ids outside it add nothing, and are left to the dispatch for their own window.

#include "common/rowwise"

@tensor table0;
@tensor table1;
@tensor table2;
@bind var<storage> ids: array<vec4u>;
@tensor(read_write) y;
// For each table: its window's first row, and how many it has.
@param table_first: vec4u;
@param table_rows: vec4u;
@param accumulate: u32;

fn run(row: u32, thread: u32) {
  // An id below the window wraps around to above it.
  let id = ids[row] - p.table_first;
  let inside = id < p.table_rows;
  let at = id * p.width;
  for (var i = thread; i < p.width; i += THREADS) {
    var value = Vec();
    if p.accumulate != 0u { value = load_y(row * p.width + i); }
    if inside.x { value += load_table0(at.x + i); }
    if has_table1 && inside.y { value += load_table1(at.y + i); }
    if has_table2 && inside.z { value += load_table2(at.z + i); }
    store_y(row * p.width + i, value);
  }
}
