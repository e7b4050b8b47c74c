// What FlashAttention's forward and backward kernels share. A workgroup owns a tile, and each subgroup a fragment's rows of it.
// The other side of the scores comes through workgroup memory, BLOCK tokens at a time.
//
// A matrix has no element access, so scores pass through workgroup memory too. ROW_LANES invocations share each row there. They
// read it in strips as wide as a fragment, and write the f16 weights over the start of each strip.

#include "common/matrices"
#include "common/chunks"
#include "attention/tile"
#include "attention/softmax"
#include "common/entry"

@bind var<storage> qkv: array<vec4u>;

const SIDE = FRAGMENT_M;
const HEAD_CHUNKS = HEAD_SIZE / CHUNK;
const DEPTH = HEAD_SIZE / SIDE; // in fragments
const WIDTH = BLOCK / SIDE;
const STRIPS = WIDTH / ROW_LANES; // for an invocation
const STRIP_QUADS = SIDE / 4;
const OWN_QUADS = HEAD_SIZE / 4 / ROW_LANES;

// Lines of heads in f16, and of scores and results in f32. A spare chunk on each keeps a fragment's lines in different banks.
const HEAD_PITCH = HEAD_CHUNKS + 1;
const SCORE_PITCH = BLOCK / 4 + 1;
const RESULT_PITCH = HEAD_SIZE / 4 + 1;
var<workgroup> staged: array<vec4u, STAGED>;

alias Heads = array<Left, DEPTH>;
alias Results = array<Sums, DEPTH>;
alias Share = array<vec4f, OWN_QUADS>;

// Where a chunk of a token's head is, in rows of `parts` x heads x HEAD_SIZE.
fn chunk_at(tile: Tile, position: u32, parts: u32, part: u32, chunk: u32) -> u32 {
  return ((token_at(tile, position) * parts + part) * p.heads + tile.head) * HEAD_CHUNKS + chunk;
}

// Copies the heads of `count` positions from `first` on. The kernel defines `load_chunk`.
fn stage_heads(to: u32, tile: Tile, part: u32, first: u32, count: u32, thread: u32) {
  var fetched: array<vec4u, (max(TILE, BLOCK) * HEAD_CHUNKS + THREADS - 1) / THREADS>;
  let chunks = count * HEAD_CHUNKS;
  for (var i = 0u; i * THREADS < chunks; i++) {
    let at = i * THREADS + thread;
    fetched[i] = load_chunk(tile, first + at / HEAD_CHUNKS, part, at % HEAD_CHUNKS);
  }
  for (var i = 0u; i * THREADS < chunks; i++) {
    let at = i * THREADS + thread;
    if chunks % THREADS == 0 || at < chunks { staged[to + at + at / HEAD_CHUNKS] = fetched[i]; }
  }
}

// The subgroup's rows of the heads that are staged at `base`.
fn own_heads(base: u32, subgroup: u32) -> Heads {
  var heads: Heads;
  for (var d = 0u; d < DEPTH; d++) {
    heads[d] = subgroupMatrixLoad<Left, row_major>(&staged, base + subgroup * SIDE * HEAD_PITCH + d * SIDE / CHUNK, HEAD_PITCH);
  }
  return heads;
}

// Stores own · blockᵀ at `to`.
fn store_scores(to: u32, own: Heads, block: u32, subgroup: u32) {
  for (var j = 0u; j < WIDTH; j++) {
    var sums = Sums();
    for (var d = 0u; d < DEPTH; d++) {
      let right = subgroupMatrixLoad<Right, col_major>(&staged, block + j * SIDE * HEAD_PITCH + d * SIDE / CHUNK, HEAD_PITCH);
      sums = subgroupMatrixMultiplyAccumulate(own[d], right, sums);
    }
    subgroupMatrixStore<row_major>(&staged, to + subgroup * SIDE * SCORE_PITCH + j * STRIP_QUADS, sums, SCORE_PITCH);
  }
}

// An invocation's strips: where each is, and its first column.
fn strip_column(strip: u32, thread: u32) -> u32 { return (strip * ROW_LANES + thread % ROW_LANES) * SIDE; }
fn strip_at(strip: u32, thread: u32) -> u32 { return thread / ROW_LANES * SCORE_PITCH + strip_column(strip, thread) / 4; }

// before + weights · block
fn add_weighted(before: Results, weights: u32, block: u32, subgroup: u32) -> Results {
  var results = before;
  for (var j = 0u; j < WIDTH; j++) {
    let left = subgroupMatrixLoad<Left, row_major>(&staged, weights + subgroup * SIDE * SCORE_PITCH + j * STRIP_QUADS, SCORE_PITCH);
    for (var d = 0u; d < DEPTH; d++) {
      let right = subgroupMatrixLoad<Right, row_major>(&staged, block + j * SIDE * HEAD_PITCH + d * SIDE / CHUNK, HEAD_PITCH);
      results[d] = subgroupMatrixMultiplyAccumulate(left, right, results[d]);
    }
  }
  return results;
}

// Hands each invocation its share of its row, by way of the start of workgroup memory.
fn share_of(results: Results, thread: u32, subgroup: u32) -> Share {
  workgroupBarrier();
  for (var d = 0u; d < DEPTH; d++) {
    subgroupMatrixStore<row_major>(&staged, subgroup * SIDE * RESULT_PITCH + d * STRIP_QUADS, results[d], RESULT_PITCH);
  }
  workgroupBarrier();
  var share: Share;
  let at = thread / ROW_LANES * RESULT_PITCH + thread % ROW_LANES * OWN_QUADS;
  for (var i = 0u; i < OWN_QUADS; i++) { share[i] = bitcast<vec4f>(staged[at + i]); }
  return share;
}

// Writes scale · share to the kernel's `store_chunk`.
fn store_share(tile: Tile, part: u32, scale: f32, share: Share, thread: u32) {
  let position = tile.first + thread / ROW_LANES;
  if position >= tile.end { return; }
  for (var i = 0u; i < OWN_QUADS / 2; i++) {
    let chunk = chunk_of(nearest_half(scale * share[2 * i]), nearest_half(scale * share[2 * i + 1]));
    store_chunk(tile, position, part, thread % ROW_LANES * (OWN_QUADS / 2) + i, chunk);
  }
}
