// C = A B on a GPU when A has only a few rows, as in decoding, so that the time goes to reading B once.
// A workgroup takes TILE_M rows and TILE_N columns. Its invocations each take 4 x 4 blocks of B, with neighbours on
// neighbouring memory, and then add up their shares of K in a fixed order.

#include "matmul/operands"
#include "matmul/epilogue"
#include "matmul/tile"
#include "common/entry"

const ACROSS = TILE_N / 4;
const DEEP = TILE_K / 4;
const QUADS = TILE_M * ACROSS;

var<workgroup> shares: array<vec4f, DEEP * QUADS>;

// [k][column]
fn block_of_b(k: u32, column: u32) -> mat4x4f {
  let at = select(vec2(k, column), vec2(column, k), B_K_MAJOR);
  var block: mat4x4f;
  for (var line = 0u; line < 4; line++) { block[line] = quad_at(B, at.x + line, at.y); }
  if B_K_MAJOR { return transpose(block); }
  return block;
}

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let deep = select(thread / ACROSS, thread % DEEP, B_K_MAJOR);
  let across = select(thread % ACROSS, thread / DEEP, B_K_MAJOR);
  let output = vec2(tile.row + thread / ACROSS, tile.column + thread % ACROSS * 4);
  let terms = terms_at(output.x, output.y);
  var sums: array<vec4f, TILE_M>;
  for (var k = tile.k_first + 4 * deep; k < tile.k_end; k += TILE_K) {
    let block = block_of_b(k, tile.column + 4 * across);
    for (var i = 0u; i < TILE_M; i++) { sums[i] += block * quad_at(A, tile.row + i, k); }
  }
  for (var i = 0u; i < TILE_M; i++) { shares[deep * QUADS + i * ACROSS + across] = sums[i]; }
  for (var half = u32(DEEP * QUADS) / 2; half >= QUADS; half /= 2) {
    workgroupBarrier();
    for (var at = thread; at < half; at += THREADS) { shares[at] += shares[at + half]; }
  }
  if thread < QUADS { finish(tile.slice, output.x, output.y, shares[thread], terms); }
}
