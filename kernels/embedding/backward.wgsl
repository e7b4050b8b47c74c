// dtable[id] += Σ dy[row] over the rows that looked up `id`. There are no float atomics, so the host groups the rows by
// id, which also fixes the order of each sum. A workgroup takes THREADS vectors of one id.

#include "common/vector"
#include "common/entry"

@tensor dy;
// For each id: the id, and where its rows start and end in `members`.
@bind var<storage> runs: array<u32>;
@bind var<storage> members: array<u32>;
@tensor(read_write) dtable;
@param width: u32;
@param table_first: u32;
@param table_rows: u32;

fn run(group: u32, thread: u32) {
  let across = (p.width + THREADS - 1) / THREADS;
  let entry = 3u * (group / across);
  let column = group % across * THREADS + thread;
  let id = runs[entry] - p.table_first;
  if id >= p.table_rows || column >= p.width { return; }
  var sum = load_dtable(id * p.width + column);
  for (var at = runs[entry + 1u]; at < runs[entry + 2u]; at++) { sum += load_dy(members[at] * p.width + column); }
  store_dtable(id * p.width + column, sum);
}
