// C = A B for CPU drivers, where a subgroup is one SIMD register, and the only plain vector loads are the compiler's own
// spills. So everything that is reused lives in named scalars, and the rest comes from textures (see pack.wgsl), which
// load three times faster than buffers.
//
// A workgroup is one subgroup, with no barriers. A lane owns B_VECTORS columns of the tile, and holds 32 k of B for them.
// Against those it runs the tile's GROUPS groups of ROWS rows in a loop: short enough for the processor's cache of decoded
// instructions, however tall the tile. A group's 32 k of A are spread over the lanes, and passed round.

#let THREADS = LANES
#let QUADS = B_VECTORS / 4
// lavapipe has a one-instruction shuffle at 8 lanes only. Each lane then meets its k in an order of its own.
#let SHUFFLE = LANES === 8
#include "matmul/epilogue"
#include "matmul/tile"
#include "common/entry"

#for [name, kMajor] in [['a', A_K_MAJOR], ['b', B_K_MAJOR]]
@bind var {{name}}_strips: texture_storage_2d_array<rgba32float, read>;

// Four neighbours in memory, from row (of A) or column (of B) `outer`. Past K, the last ones repeat.
fn {{name}}_quad(outer: u32, k: u32) -> vec4f {
  let at = {{kMajor ? 'vec2u(min(k, p.k - 1u) / 4u, outer)' : 'vec2u(outer / 4u, min(k, p.k - 1u))'}};
  return textureLoad({{name}}_strips, vec2u(at.x % 16u, at.y), at.x / 16u);
}
#end

fn run(group: u32, lane: u32) {
  let tile = tile_of(group);
  let rows = min({{TILE_M}}u, p.m - tile.row);
  let column = tile.column + 4u * lane;
#for i in TILE_M * B_VECTORS
  var c{{i}} = 0.0;
#end

  var k = 0u;
  loop {
#for view in 8
    let k{{view}} = k + 4u * ({{SHUFFLE ? 'lane ^ ' : ''}}{{view}}u);
#for quad in QUADS
#for i in 4
    let b{{view}}_{{quad}}_{{i}} = b_quad(column + {{4 * LANES * quad + (B_K_MAJOR ? i : 0)}}u, k{{view}} + {{B_K_MAJOR ? 0 : i}}u);
#end
#end
#end
    var row = 0u;
    loop {
#for load in Math.ceil(8 * ROWS / LANES)
      let texel{{load}} = {{load * LANES}}u + lane;
      let a_k{{load}} = k + texel{{load}} % 8u * 4u{{A_K_MAJOR ? '' : ` + texel${load} / 8u`}};
      // Only A is zeroed past K: the compiler would move the same test on B into this loop.
      let a{{load}} = select(vec4f(), a_quad(tile.row + row{{A_K_MAJOR ? ` + texel${load} / 8u` : ''}}, a_k{{load}}), a_k{{load}} < p.k);
#end
#for i in ROWS
#for j in B_VECTORS
      var t{{i * B_VECTORS + j}} = 0.0;
#end
#for step in 32
#let [view, within] = [step >> 2, step & 3]
#let texel = 8 * (A_K_MAJOR ? i : within) + view
#let held = `a${Math.floor(texel / LANES)}[${A_K_MAJOR ? within : i}]`
      let a{{i}}_{{step}} = {{SHUFFLE ? (view ? `subgroupShuffleXor(${held}, ${view}u)` : held) : `subgroupBroadcast(${held}, ${texel % LANES}u)`}};
#for j in B_VECTORS
#let b = `b${view}_${j >> 2}_${B_K_MAJOR ? `${j & 3}[${within}]` : `${within}[${j & 3}]`}`
      t{{i * B_VECTORS + j}} = {{step ? `fma(a${i}_${step}, ${b}, t${i * B_VECTORS + j})` : `a${i}_0 * ${b}`}};
#end
#end
#end
      // Indexing an array would cost a gather and a scatter for each sum.
#for owner in GROUPS
      if row == {{owner * ROWS}}u {
#for i in ROWS * B_VECTORS
        c{{owner * ROWS * B_VECTORS + i}} += t{{i}};
#end
      }
#end
      continuing {
        row += {{ROWS}}u;
        break if row >= rows;
      }
    }
    continuing {
      k += 32u;
      break if k >= p.k;
    }
  }

  // A loop, so that the epilogue is compiled once rather than once per sum.
  var sums = array(
#for quad in TILE_M * QUADS
    vec4({{[0, 1, 2, 3].map((j) => `c${4 * quad + j}`).join(', ')}}),
#end
  );
  for (var at = 0u; at < rows * {{QUADS}}u; at++) {
    let output = vec2(tile.row + at / {{QUADS}}u, column + at % {{QUADS}}u * {{4 * LANES}}u);
    finish(0u, output.x, output.y, sums[at], terms_at(output.x, output.y));
  }
}
