// Sums the kernel's `summand(row, column)` down a matrix, in a fixed order. A workgroup takes COLUMNS columns, and COLUMN_LANES
// invocations share each. They meet in 2 · THREADS vectors of the kernel's workgroup memory, through `share` and `shared_at`.

const COLUMNS = THREADS / COLUMN_LANES;

// `mine` is true in the one invocation that has the column's whole sums.
struct Column { index: u32, mine: bool, sums: mat2x4f }

fn sum_column(group: u32, thread: u32, rows: u32, width: u32) -> Column {
  let index = group * COLUMNS + thread % COLUMNS;
  let lane = thread / COLUMNS;
  var sums = mat2x4f();
  if index < width {
    for (var row = lane; row < rows; row += COLUMN_LANES) { sums += summand(row, index); }
  }
  for (var live = u32(COLUMN_LANES); live > 1; live = (live + 1) / 2) {
    let half = (live + 1) / 2;
    if lane >= half && lane < live {
      share(thread, sums[0]);
      share(THREADS + thread, sums[1]);
    }
    workgroupBarrier();
    let other = thread + half * COLUMNS;
    if lane + half < live { sums += mat2x4f(shared_at(other), shared_at(THREADS + other)); }
  }
  return Column(index, lane == 0 && index < width, sums);
}
