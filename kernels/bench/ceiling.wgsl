// Multiply-adds with no loads, on CHAINS values at once: the most that the adapter computes. Each value takes in its
// neighbour, or the compiler would finish one chain before starting the next. With FRAGMENT_M, they run on tensor cores.

#let tensor = typeof FRAGMENT_M !== 'undefined'
#if tensor
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
#end

#include "common/entry"

@bind var<storage, read_write> y: array<f32>;
@param rounds: u32;

fn run(group: u32, thread: u32) {
#if tensor
  let a = subgroup_matrix_left<{{OPERAND}}, {{FRAGMENT_K}}, {{FRAGMENT_M}}>({{OPERAND}}(y[0]));
  let b = subgroup_matrix_right<{{OPERAND}}, {{FRAGMENT_N}}, {{FRAGMENT_K}}>({{OPERAND}}(y[1]));
#else
  let a = y[thread];
#end
#for chain in CHAINS
  var c{{chain}} = {{tensor ? `subgroup_matrix_result<f32, ${FRAGMENT_N}, ${FRAGMENT_M}>(${chain}.0)` : `a + ${chain / 32}f`}};
#end
  for (var round = 0u; round < p.rounds; round++) {
#for step in STEPS
#for chain in CHAINS
    c{{chain}} = {{tensor ? `subgroupMatrixMultiplyAccumulate(a, b, c${chain})` : `fma(c${chain}, c${(chain + 1) % CHAINS}, a)`}};
#end
#end
  }
#for chain in CHAINS
#if tensor
  subgroupMatrixStore<row_major>(&y, {{(chain + 1) * 1024}}u, c{{chain}}, {{FRAGMENT_N}}u);
#else
  y[{{(chain + 1) * 1024}}u + thread] = c{{chain}};
#end
#end
}
