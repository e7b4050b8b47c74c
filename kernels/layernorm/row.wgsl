// A row of WIDTH vectors, spread over a workgroup's registers: each invocation holds ITEMS of them.

#include "common/rowwise"

const ITEMS = (WIDTH + THREADS - 1) / THREADS;
// A row too wide for that is read again for each pass over it.
const IS_HELD = ITEMS <= 16;
alias Held = array<Vec, select(1, ITEMS, IS_HELD)>;
fn slot_of(item: u32) -> u32 { return select(0, item, IS_HELD); }

fn is_inside(item: u32, thread: u32) -> bool { return WIDTH % THREADS == 0 || item * THREADS + thread < WIDTH; }

// An item past the row's end repeats the last vector, so that loads need no branch.
fn column_of(item: u32, thread: u32) -> u32 { return select(WIDTH - 1, item * THREADS + thread, is_inside(item, thread)); }
