// C = A B for CPU drivers, where a subgroup is one SIMD register and a load from a buffer costs a branch per lane.
// Operands come from textures (see panels.wgsl), which load four times faster.
//
// A workgroup is one subgroup, with no barriers. Each lane loads A_VECTORS rows of A and B_VECTORS columns of B, then
// sees the other lanes' through views: A_VIEWS x B_VIEWS = LANES pairings cover the tile once. With one view of B, the
// views of A are broadcasts; with more, both are shuffles, and fewer are needed.
//
// Sums are named scalars and fma is spelled out, because the compiler neither unrolls nor fuses.

#let THREADS = LANES
#let A_VIEWS = LANES / B_VIEWS
#let TILE_M = A_VECTORS * LANES
#let TILE_N = B_VECTORS * LANES
#let ROWS = A_VECTORS * A_VIEWS
#let COLUMNS = B_VECTORS * B_VIEWS
#include "matmul/epilogue"
#include "matmul/place"
#include "matmul/panels"
#include "common/entry"

@bind var a_panels: texture_storage_2d<rgba32float, read>;
@bind var b_panels: texture_storage_2d<rgba32float, read>;

fn run(group: u32, lane: u32) {
  let place = place_of(group);
#for i in ROWS
#for j in COLUMNS
  var c{{i}}_{{j}} = 0.0;
#end
#end

  // Always true. Each `if` below ends a basic block, without which LLVM copies every sum on every iteration.
  // There are two, since blocks in a row under one condition would be merged.
  let always = array(p.m != 0u, p.n != 0u);
  var step = 0u;
  loop {
#for q in QUADS
    let a_origin{{q}} = step_origin(place.row / {{TILE_M}}u, step + {{q}}u, {{TILE_M}}u) + vec2u(lane, 0);
    let b_origin{{q}} = step_origin(place.column / {{TILE_N}}u, step + {{q}}u, {{TILE_N}}u) + vec2u(4u * lane, 0);
#for v in A_VECTORS
    let a{{v}}_{{q}} = textureLoad(a_panels, a_origin{{q}} + vec2u({{v * LANES}}, 0));
#end
#for v in B_VECTORS
    let b{{v}}_{{q}} = textureLoad(b_panels, b_origin{{q}} + vec2u({{(v >> 2) * 4 * LANES + (v & 3)}}, 0));
#end
#for v in COLUMNS - B_VECTORS
    let b{{v + B_VECTORS}}_{{q}} = subgroupShuffleXor(b{{v % B_VECTORS}}_{{q}}, {{(1 + Math.floor(v / B_VECTORS)) * A_VIEWS}}u);
#end
#end

#for block in ROWS / BLOCK
    if always[{{block % 2}}] {
#for k in 4 * QUADS
#for offset in BLOCK
#let i = block * BLOCK + offset
#let mine = `a${Math.floor(i / A_VIEWS)}_${k >> 2}[${k & 3}]`
#let view = i % A_VIEWS
#if B_VIEWS === 1
      let a_{{i}}_{{k}} = subgroupBroadcast({{mine}}, {{view}}u);
#else
      let a_{{i}}_{{k}} = {{view ? `subgroupShuffleXor(${mine}, ${view}u)` : mine}};
#end
#for j in COLUMNS
      c{{i}}_{{j}} = fma(a_{{i}}_{{k}}, b{{j}}_{{k >> 2}}[{{k & 3}}], c{{i}}_{{j}});
#end
#end
#end
    }
#end
    continuing {
      step += {{QUADS}}u;
      break if step >= p.steps;
    }
  }

  // A loop, so that the epilogue is compiled once rather than once per sum.
  var sums = array(
#for i in ROWS
#for quad in COLUMNS / 4
    vec4({{[0, 1, 2, 3].map((j) => `c${i}_${4 * quad + j}`).join(', ')}}),
#end
#end
  );
  for (var at = 0u; at < {{ROWS * COLUMNS / 4}}u; at++) {
    let i = at / {{COLUMNS / 4}}u;
    let j = at % {{COLUMNS / 4}}u * 4u;
    let a_lane = {{B_VIEWS === 1 ? '' : 'lane ^ '}}(i % {{A_VIEWS}}u);
    let b_lane = lane ^ (j / {{B_VECTORS}}u * {{A_VIEWS}}u);
    let row = place.row + i / {{A_VIEWS}}u * {{LANES}}u + a_lane;
    finish(0u, row, place.column + j % {{B_VECTORS}}u * {{LANES}}u + 4u * b_lane, sums[at]);
  }
}
