// Heads in registers. An invocation has OWN of the tile's positions, and HEAD_LANES invocations share each head, in pieces of
// PIECES vectors. The tile walks over other heads, STEP at a time. The kernel defines `load_part`.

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

// Within the block, the position of the invocation's head `mine`, or of the one that its lane `mask` away has.
fn other_at(step: u32, mine: u32, mask: u32, thread: u32) -> u32 { return step + mine * HEAD_LANES + ((thread % HEAD_LANES) ^ mask); }
