// Heads in registers. An invocation has OWN of the tile's positions, and HEAD_LANES invocations share each head, in pieces of
// PIECES vectors. The kernel defines `load_part`.
//
// The tile walks over other heads, STEP at a time. Each lane takes a step's heads in an order of its own, so that after one
// exchange every lane has the whole dot product with MINE of them, and does their softmax alone.

#include "attention/tile"
#include "common/entry"

const WIDTH = HEAD_SIZE / VEC;
const PIECES = WIDTH / HEAD_LANES;
const STEP = MINE * HEAD_LANES;

alias Piece = array<Vec, PIECES>;
alias Rows = array<Piece, OWN>;
// For each of an invocation's positions, a number for each of its MINE heads.
alias Scores = array<array<f32, MINE>, OWN>;

// Where a vector of a token's head is, in rows of `parts` x heads x HEAD_SIZE.
fn head_at(tile: Tile, token: u32, parts: u32, part: u32, i: u32) -> u32 { return ((token * parts + part) * p.heads + tile.head) * WIDTH + i; }
fn vector_of(piece: u32, thread: u32) -> u32 { return piece * HEAD_LANES + thread % HEAD_LANES; }

// A position past the tile's end repeats the last one, and stores nothing.
fn is_inside(tile: Tile, own: u32, thread: u32) -> bool { return tile.first + (own * THREADS + thread) / HEAD_LANES < tile.end; }
fn position_of(tile: Tile, own: u32, thread: u32) -> u32 { return min(tile.first + (own * THREADS + thread) / HEAD_LANES, tile.end - 1); }

fn load_rows(tile: Tile, part: u32, thread: u32) -> Rows {
  var rows: Rows;
  for (var own = 0u; own < OWN; own++) {
    for (var i = 0u; i < PIECES; i++) { rows[own][i] = load_part(tile, position_of(tile, own, thread), part, vector_of(i, thread)); }
  }
  return rows;
}

#if HEAD_LANES > 1
fn from_lane(value: f32, mask: u32) -> f32 { return subgroupShuffleXor(value, mask % HEAD_LANES); }
#else
fn from_lane(value: f32, mask: u32) -> f32 { return value; }
#end

fn over_lanes(value: f32, is_sum: bool) -> f32 {
  var result = value;
  for (var mask = 1u; mask < HEAD_LANES; mask *= 2) { result = sum_or_max(result, from_lane(result, mask), is_sum); }
  return result;
}

fn head_dot(x: Piece, y: Piece) -> f32 {
  var sums = Vec();
  for (var i = 0u; i < PIECES; i++) { sums = fma(x[i], y[i], sums); }
  return over_lanes(total(sums), true);
}

// Two parts of the heads that are being walked over, BLOCK positions at a time.
struct Block { tile: Tile, parts: vec2u, first: u32 }
var<workgroup> staged: array<Vec, select(1, 2 * BLOCK * WIDTH, STAGES)>;

// Without STAGES, they are read where they lie.
fn stage(block: Block, thread: u32) {
  if !STAGES { return; }
  var fetched: array<array<Vec, 2>, (BLOCK * WIDTH + THREADS - 1) / THREADS>;
  for (var i = 0u; i < (BLOCK * WIDTH + THREADS - 1) / THREADS; i++) {
    let at = i * THREADS + thread;
    for (var side = 0u; side < 2; side++) { fetched[i][side] = load_part(block.tile, block.first + at / WIDTH, block.parts[side], at % WIDTH); }
  }
  workgroupBarrier();
  for (var i = 0u; i < (BLOCK * WIDTH + THREADS - 1) / THREADS; i++) {
    let at = i * THREADS + thread;
    if BLOCK * WIDTH % THREADS != 0 && at >= BLOCK * WIDTH { continue; }
    for (var side = 0u; side < 2; side++) { staged[side * BLOCK * WIDTH + at] = fetched[i][side]; }
  }
  workgroupBarrier();
}

// Within the block, the position of the invocation's head `mine`, or of the one that its lane `mask` away has.
fn other_at(step: u32, mine: u32, mask: u32, thread: u32) -> u32 { return step + mine * HEAD_LANES + ((thread % HEAD_LANES) ^ mask); }

fn other_vector(block: Block, side: u32, at: u32, i: u32) -> Vec {
  if STAGES { return staged[(side * BLOCK + at) * WIDTH + i]; }
  return load_part(block.tile, block.first + at, block.parts[side], i);
}

fn dots(rows: Rows, block: Block, side: u32, step: u32, thread: u32) -> Scores {
  var scores: Scores;
  for (var mask = 0u; mask < HEAD_LANES; mask++) {
    var sums: Scores;
    for (var i = 0u; i < PIECES; i++) {
      for (var mine = 0u; mine < MINE; mine++) {
        let other = other_vector(block, side, other_at(step, mine, mask, thread), vector_of(i, thread));
        for (var own = 0u; own < OWN; own++) { sums[own][mine] = dot_add(rows[own][i], other, sums[own][mine]); }
      }
    }
    for (var own = 0u; own < OWN; own++) {
      for (var mine = 0u; mine < MINE; mine++) {
        if mask == 0 { scores[own][mine] = sums[own][mine]; } else { scores[own][mine] += from_lane(sums[own][mine], mask); }
      }
    }
  }
  return scores;
}

// before + Σ weight · head, over the step's heads.
fn add_weighted(before: Rows, weights: Scores, block: Block, side: u32, step: u32, thread: u32) -> Rows {
  var rows = before;
  for (var mask = 0u; mask < HEAD_LANES; mask++) {
    var given = weights;
    for (var own = 0u; own < OWN; own++) {
      for (var mine = 0u; mine < MINE; mine++) {
        if mask > 0 { given[own][mine] = from_lane(weights[own][mine], mask); }
      }
    }
    for (var i = 0u; i < PIECES; i++) {
      for (var mine = 0u; mine < MINE; mine++) {
        let other = other_vector(block, side, other_at(step, mine, mask, thread), vector_of(i, thread));
        for (var own = 0u; own < OWN; own++) { rows[own][i] = fma(Vec(given[own][mine]), other, rows[own][i]); }
      }
    }
  }
  return rows;
}
