// Gives a workgroup one head of a tile: up to TILE tokens of one sequence. A token's row of `qkv` is its queries, keys and values.

#include "common/vector"
#include "common/dropout"
#include "attention/constants"

// For each tile: its sequence's first token and length, and the tile's first position in the sequence. Each token's
// segment id follows, if there are any.
@bind var<storage> tiles: array<u32>;
@param first_tile: u32;
// The token that the bound tensors start at.
@param first: u32;
@param heads: u32;

// `start` is the sequence's first token; `first` and `end` are the tile's positions in the sequence.
struct Tile { head: u32, start: u32, length: u32, first: u32, end: u32 }

fn tile_of(group: u32) -> Tile {
  let at = 3u * (p.first_tile + group / p.heads);
  let length = tiles[at + 1u];
  let first = tiles[at + 2u];
  return Tile(group % p.heads, tiles[at] - p.first, length, first, min(first + TILE, length));
}

fn visible(query: u32, key: u32) -> bool { return !CAUSAL || key <= query; }

// A query's statistics, for the backward pass: its largest score, the reciprocal of its softmax's sum, and δ. The first two
// are kept apart so that they stay exact however large the scores are.
fn stats_at(token: u32, head: u32) -> u32 { return 3u * (token * p.heads + head); }

fn dropout_key_of(tile: Tile, query: u32) -> u32 { return row_key((p.first + tile.start + query) * p.heads + tile.head); }

// The dropout factor of one attention weight.
fn kept(query_key: u32, key: u32) -> f32 { return select(1.0, keep_in_row(query_key, key), DROPOUT); }
