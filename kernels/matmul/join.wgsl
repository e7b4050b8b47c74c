// Ends a product whose K was split: adds up the slices' partial sums in order, and runs the epilogue.

#include "matmul/epilogue"
#include "common/entry"

@bind var<storage> partial: array<Vec>;
@param slices: u32;
@param stride: u32;

fn run(group: u32, thread: u32) {
  let width = p.n / {{VEC}}u;
  let at = group * {{THREADS}}u + thread;
  if at >= p.m * width { return; }
  var sum = Vec();
  for (var slice = 0u; slice < p.slices; slice++) { sum += partial[(slice * p.m + at / width) * (p.stride / {{VEC}}u) + at % width]; }
  finish_vector(at / width, at % width * {{VEC}}u, sum);
}
