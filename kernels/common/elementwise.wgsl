// Calls the kernel's `apply(i)` for every vector of a flat range. An invocation takes ITEMS of them.

#include "common/vector"
#include "common/entry"

@param count: u32;

fn run(group: u32, thread: u32) {
  let first = group * THREADS * ITEMS;
  let end = min(first + THREADS * ITEMS, p.count);
  for (var i = first + thread; i < end; i += THREADS) { apply(i); }
}
