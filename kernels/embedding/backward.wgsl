// dtable[id] += Σ dy[row] over the rows that looked up `id`. There are no float atomics, so the host groups the rows by
// id, which also fixes the order of each sum. A workgroup takes some columns of one id.

#include "common/vector"
#include "common/entry"
#include "reduce/column-sums"

@tensor dy;
// The rows, grouped by id. From `first_run` on, for each id: the id, and where its rows start and end.
@bind var<storage> members: array<u32>;
@param first_run: u32;
@tensor(read_write) dtable;
@param width: u32;
@param table_first: u32;
@param table_rows: u32;

var<workgroup> shares: array<vec4f, 2 * THREADS>;
var<private> start: u32;

fn share(at: u32, value: vec4f) { shares[at] = value; }
fn shared_at(at: u32) -> vec4f { return shares[at]; }

fn summand(member: u32, column: u32) -> mat2x4f { return mat2x4f(vec4f(load_dy(members[start + member] * p.width + column)), vec4f()); }

fn run(group: u32, thread: u32) {
  let across = (p.width + COLUMNS - 1) / COLUMNS;
  let entry = p.first_run + 3 * (group / across);
  let id = members[entry] - p.table_first;
  if id >= p.table_rows { return; }
  start = members[entry + 1];
  let column = sum_column(group % across, thread, members[entry + 2] - start, p.width);
  let at = id * p.width + column.index;
  if column.mine { store_dtable(at, load_dtable(at) + part_of(column.sums[0], 0)); }
}
