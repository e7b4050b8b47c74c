// For kernels that give a row to a workgroup: sums and maxima over the workgroup, in a fixed order.

#include "common/vector"
#include "common/entry"

// The length of a row, in vectors.
@param width: u32;

// Invocations are sure to share a subgroup in runs of SUBGROUP_LANES, which is 1 if there are no subgroups.
const RUNS = THREADS / SUBGROUP_LANES;
var<workgroup> run_results: array<f32, RUNS>;

fn row_reduce(value: f32, thread: u32, is_sum: bool) -> f32 {
  var mine = value;
#if SUBGROUP_LANES > 1
  if RUNS == 1 && is_sum { return subgroupAdd(value); }
  if RUNS == 1 { return subgroupMax(value); }
  for (var step = 1u; step < SUBGROUP_LANES; step *= 2) { mine = sum_or_max(mine, subgroupShuffleXor(mine, step), is_sum); }
#end
  if thread % SUBGROUP_LANES == 0 { run_results[thread / SUBGROUP_LANES] = mine; }
  for (var half = u32(RUNS) / 2; half > 0; half /= 2) {
    workgroupBarrier();
    if thread < half { run_results[thread] = sum_or_max(run_results[thread], run_results[thread + half], is_sum); }
  }
  return workgroupUniformLoad(&run_results[0]);
}

fn row_sum(value: f32, thread: u32) -> f32 { return row_reduce(value, thread, true); }
fn row_max(value: f32, thread: u32) -> f32 { return row_reduce(value, thread, false); }
