// C = A B in f32, on any GPU. A workgroup computes a TILE_M x TILE_N tile, and an invocation QUADS_M x QUADS_N blocks of 4 x 4
// sums. Operands are read from the panels in 4 x 4 blocks too, which cost nothing to transpose once they are in registers.

#include "matmul/panels"
#include "matmul/epilogue"
#include "matmul/bias-gradient"
#include "common/entry"

const DOWN = TILE_M / 4 / QUADS_M;
const ACROSS = TILE_N / 4 / QUADS_N;
const PADDED_LINES = 4;
const STAGES = 1;
const SCRATCH = 0;
// The last round then fetches vectors that it does not use.
const SPARE_FETCH = ALWAYS_FETCHES && all(VALUES == vec2(CHUNK));

// [k][row of A, or column of B], for one quad of each.
fn block_of(operand: u32, outer: u32, k: u32) -> mat4x4f {
  let quads = select(vec2(k, outer), vec2(outer, k), K_MAJOR[operand]);
  let at = panel_at(operand, 0, quads.y) + quads.x * (4 * CHUNKS[operand] + 1);
  var block: mat4x4f;
  for (var line = 0u; line < 4; line++) { block[line] = bitcast<vec4f>(panels[at + line * CHUNKS[operand]]); }
  if K_MAJOR[operand] { return transpose(block); }
  return block;
}

// sums[row] += Σ_k a[k][row] · b[k]
fn multiply_add(a: mat4x4f, b: mat4x4f, before: mat4x4f) -> mat4x4f {
  var sums = before;
  for (var k = 0; k < 4; k++) {
    for (var row = 0; row < 4; row++) { sums[row] = fma(vec4(a[k][row]), b[k], sums[row]); }
  }
  return sums;
}

fn run(group: u32, thread: u32) {
  if HAS_DBIAS && group < p.bias_groups {
    sum_bias_gradient(group, thread);
    return;
  }
  let tile = tile_of(group - p.bias_groups);
  let down = thread / ACROSS;
  let across = thread % ACROSS;
  var sums: array<mat4x4f, QUADS_M * QUADS_N>;

  let whole = fetch_last(tile, thread);
  // With no whole panel, the spare fetch must still stay inside the operands.
  if SPARE_FETCH && whole == 0 { first_at = array<u32, SLOTS.x + SLOTS.y>(); }
  for (var panel = 0u; panel <= whole; panel++) {
    stage(thread, 0);
    workgroupBarrier();
    if SPARE_FETCH { fetch(min(panel, max(whole, 1u) - 1u)); } else if panel < whole { fetch(panel); }
    for (var k = 0u; k < TILE_K / 4; k++) {
      for (var j = 0u; j < QUADS_N; j++) {
        let b = block_of(B, across + j * ACROSS, k);
        for (var i = 0u; i < QUADS_M; i++) {
          sums[i * QUADS_N + j] = multiply_add(block_of(A, down + i * DOWN, k), b, sums[i * QUADS_N + j]);
        }
      }
    }
    workgroupBarrier();
  }

  // The sums move up in turn, as an index that is not constant would take them out of registers.
  for (var block = 0u; block < QUADS_M * QUADS_N; block++) {
    let row = tile.row + 4 * (down + block / QUADS_N * DOWN);
    let column = tile.column + 4 * (across + block % QUADS_N * ACROSS);
    var terms: array<Terms, 4>;
    for (var i = 0u; i < 4; i++) { terms[i] = terms_at(row + i, column); }
    for (var i = 0u; i < 4; i++) { finish(tile.slice, row + i, column, sums[0][i], terms[i]); }
    for (var i = 1u; i < QUADS_M * QUADS_N; i++) { sums[i - 1] = sums[i]; }
  }
}
