// For kernels that give a row to a workgroup: sums and maxima over the workgroup, in a fixed order.

#include "common/vector"
#include "common/entry"

// The length of a row, in vectors.
@param width: u32;

#if SUBGROUP
fn row_sum(value: f32, thread: u32) -> f32 { return subgroupAdd(value); }
fn row_max(value: f32, thread: u32) -> f32 { return subgroupMax(value); }
#else
var<workgroup> partial: array<f32, {{THREADS}}>;

#for [name, join] in [['sum', 'mine + other'], ['max', 'max(mine, other)']]
fn row_{{name}}(value: f32, thread: u32) -> f32 {
  partial[thread] = value;
  for (var half = {{THREADS / 2}}u; half > 0u; half /= 2u) {
    workgroupBarrier();
    if thread < half {
      let mine = partial[thread];
      let other = partial[thread + half];
      partial[thread] = {{join}};
    }
  }
  return workgroupUniformLoad(&partial[0]);
}
#end
#end
