// Ends a split-K matmul: adds up the slices' partial sums in order, and runs the epilogue.

#include "matmul/epilogue"
#include "common/entry"

// [slices, m, stride]
@bind var<storage> partial: array<Vec>;
@param slices: u32;
@param stride: u32;

fn run(group: u32, thread: u32) {
  let width = p.n / VEC;
  let at = group * THREADS + thread;
  if at >= p.m * width { return; }
  let row = at / width;
  let column = at % width;
  var sum = Vec();
  for (var slice = 0u; slice < p.slices; slice++) { sum += partial[(slice * p.m + row) * (p.stride / VEC) + column]; }
  finish_vector(row, column * VEC, sum, term_at(row, column * VEC));
}
