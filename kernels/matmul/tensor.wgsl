// C = A B on subgroup matrices, with f32 sums. An operand of another type than theirs is converted as it is fetched.
//
// A workgroup has SUBGROUPS_M x SUBGROUPS_N subgroups, each of which holds FRAGMENTS_M x FRAGMENTS_N matrices of sums. Matrices
// are loaded only from the panels, since a load that is out of range moves silently.

#include "common/matrices"
#include "matmul/panels"
#include "matmul/epilogue"
#include "matmul/bias-gradient"
#include "common/entry"

const SUBGROUPS_M = TILE_M / FRAGMENTS_M / FRAGMENT_M;
const SUBGROUPS_N = SUBGROUPS / SUBGROUPS_M;
const PADDED_LINES = 1;
// A matrix has no element access, so sums leave through workgroup memory: in each pass, a row of fragments of every subgroup.
const PASS_ROWS = SUBGROUPS_M * FRAGMENT_M;
const QUADS = TILE_N / 4;
const PITCH = QUADS + 1;
const SCRATCH = PASS_ROWS * PITCH;
const PASS_QUADS = (PASS_ROWS * QUADS + THREADS - 1) / THREADS; // for an invocation

// `outer` is a row of A or a column of B.
fn fragment_at(operand: u32, outer: u32, k: u32) -> u32 {
  if K_MAJOR[operand] { return panel_at(operand, outer, k / CHUNK); }
  return panel_at(operand, k, outer / CHUNK);
}

fn left_fragment(at: u32) -> Left {
  return subgroupMatrixLoad<Left, {{A_K_MAJOR ? 'row_major' : 'col_major'}}>(&panels, at, CHUNKS.x + 1);
}

fn right_fragment(at: u32) -> Right {
  return subgroupMatrixLoad<Right, {{B_K_MAJOR ? 'col_major' : 'row_major'}}>(&panels, at, CHUNKS.y + 1);
}

// The row and column of the output that a pass's quad goes to.
fn output_of(tile: Tile, turn: u32, quad: u32) -> vec2u {
  let line = quad / QUADS;
  let row = (line / FRAGMENT_M * FRAGMENTS_M + turn) * FRAGMENT_M + line % FRAGMENT_M;
  return vec2(tile.row + row, tile.column + quad % QUADS * 4);
}

fn run(group: u32, thread: u32, subgroup: u32) {
  if HAS_DBIAS && group < p.bias_groups {
    sum_bias_gradient(group, thread);
    return;
  }
  let tile = tile_of(group - p.bias_groups);
  // LANES is the widest that a subgroup can be. If the driver makes them narrower, the extra ones only help to stage.
  let multiplies = EXACT_LANES || subgroup < SUBGROUPS;
  let down = subgroup / SUBGROUPS_N;
  let left = subgroup % SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N;
  let corners = vec2(fragment_at(A, down * FRAGMENTS_M * FRAGMENT_M, 0), fragment_at(B, left, 0) - PANEL.x);
  var sums: array<Sums, FRAGMENTS_M * FRAGMENTS_N>;

  let whole = fetch_last(tile, thread);
  for (var panel = 0u; panel <= whole; panel++) {
    let base = panel % STAGES * (PANEL.x + PANEL.y);
    stage(thread, base);
    workgroupBarrier();
    if panel < whole { fetch(panel); }
    if multiplies {
      for (var k = 0u; k < TILE_K; k += FRAGMENT_K) {
        var b: array<Right, FRAGMENTS_N>;
        for (var j = 0u; j < FRAGMENTS_N; j++) { b[j] = right_fragment(base + corners.y + fragment_at(B, j * FRAGMENT_N, k)); }
        for (var i = 0u; i < FRAGMENTS_M; i++) {
          let a = left_fragment(base + corners.x + fragment_at(A, i * FRAGMENT_M, k));
          for (var j = 0u; j < FRAGMENTS_N; j++) {
            sums[i * FRAGMENTS_N + j] = subgroupMatrixMultiplyAccumulate(a, b[j], sums[i * FRAGMENTS_N + j]);
          }
        }
      }
    }
    if STAGES == 1 { workgroupBarrier(); }
  }

  for (var turn = 0u; turn < FRAGMENTS_M; turn++) {
    var terms: array<Terms, PASS_QUADS>;
    for (var i = 0u; i < PASS_QUADS; i++) {
      let at = output_of(tile, turn, thread + i * THREADS);
      terms[i] = terms_at(at.x, at.y);
    }
    workgroupBarrier();
    // Indexing by `turn` would take the sums out of registers.
    for (var i = 0u; i < FRAGMENTS_M * FRAGMENTS_N; i++) {
      let at = down * FRAGMENT_M * PITCH + (left + i % FRAGMENTS_N * FRAGMENT_N) / 4;
      if multiplies && i / FRAGMENTS_N == turn { subgroupMatrixStore<row_major>(&panels, at, sums[i], PITCH); }
    }
    workgroupBarrier();
    for (var i = 0u; i < PASS_QUADS; i++) {
      let quad = thread + i * THREADS;
      let at = output_of(tile, turn, quad);
      if quad < PASS_ROWS * QUADS { finish(tile.slice, at.x, at.y, bitcast<vec4f>(panels[quad + quad / QUADS]), terms[i]); }
    }
  }
}
