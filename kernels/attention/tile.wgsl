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

// A position past the sequence's end repeats its last one.
fn token_at(tile: Tile, position: u32) -> u32 { return tile.start + min(position, tile.length - 1); }

// In [tokens, heads, longest], the layout of what is added to the scores, and of its gradient.
@param longest: u32;
fn pair_at(tile: Tile, query: u32, key: u32) -> u32 {
  return (token_at(tile, query) * p.heads + tile.head) * p.longest + min(key, tile.length - 1);
}
