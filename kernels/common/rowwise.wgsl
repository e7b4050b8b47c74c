// For kernels that give a row to a workgroup: sums and maxima over the workgroup, in a fixed order.

#include "common/vector"
#include "common/entry"

// The length of a row, in vectors.
@param width: u32;

#if SUBGROUP
fn row_sum(value: f32, thread: u32) -> f32 { return subgroupAdd(value); }
fn row_max(value: f32, thread: u32) -> f32 { return subgroupMax(value); }
#else
var<workgroup> partial: array<f32, THREADS>;

// A tree of sums or maxima, through workgroup memory.
fn row_reduce(value: f32, thread: u32, is_sum: bool) -> f32 {
  partial[thread] = value;
  for (var half = u32(THREADS) / 2; half > 0; half /= 2) {
    workgroupBarrier();
    if thread < half {
      let mine = partial[thread];
      let other = partial[thread + half];
      partial[thread] = select(max(mine, other), mine + other, is_sum);
    }
  }
  return workgroupUniformLoad(&partial[0]);
}

fn row_sum(value: f32, thread: u32) -> f32 { return row_reduce(value, thread, true); }
fn row_max(value: f32, thread: u32) -> f32 { return row_reduce(value, thread, false); }
#end
