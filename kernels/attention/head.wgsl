// What the attention kernels share. A token's row of `qkv` is its queries, keys and values, each `heads` x HEAD_SIZE.
//
// A workgroup takes one head of a tile of tokens from one sequence, and loops over that sequence. HEAD_LANES invocations
// share a token, each keeping PIECES vectors of it in registers. The looped-over token is the same for the whole
// workgroup, so its loads are broadcasts, and there is no workgroup memory and no barrier.

#let PIECES = HEAD_SIZE / VEC / HEAD_LANES
#include "common/vector"
#include "common/dropout"
#include "common/entry"

@bind var<storage> qkv: array<{{vec(qkv)}}>;
// For each tile: its sequence's first token and length, and the tile's first position in the sequence.
@bind var<storage> tiles: array<u32>;
@param heads: u32;
@param first_tile: u32;
// The token that the bound tensors start at.
@param first: u32;

alias Piece = array<Vec, {{PIECES}}>;
const SCALE = {{HEAD_SIZE ** -0.5}}f;
const QUERY = 0u;
const KEY = 1u;
const VALUE = 2u;

// `start` is the sequence's first token; `first` and `end` are the tile's positions in the sequence.
struct Tile { head: u32, start: u32, length: u32, first: u32, end: u32 }

fn tile_of(group: u32) -> Tile {
  let at = 3u * (p.first_tile + group / p.heads);
  let length = tiles[at + 1u];
  let first = tiles[at + 2u];
  return Tile(group % p.heads, tiles[at] - p.first, length, first, min(first + {{THREADS / HEAD_LANES}}u, length));
}

// An invocation past the tile's end repeats the last position, and stores nothing.
fn position_of(tile: Tile, thread: u32) -> u32 { return min(tile.first + thread / {{HEAD_LANES}}u, tile.end - 1u); }
fn stores(tile: Tile, thread: u32) -> bool { return tile.first + thread / {{HEAD_LANES}}u < tile.end; }

// Where an invocation's piece of a head starts, in a row of `parts` x heads x HEAD_SIZE.
fn piece_at(token: u32, parts: u32, part: u32, head: u32, thread: u32) -> u32 {
  return ((token * parts + part) * p.heads + head) * {{HEAD_SIZE / VEC}}u{{HEAD_LANES > 1 ? ` + thread % ${HEAD_LANES}u` : ''}};
}

#let pieces = (each) => `Piece(${Array.from({ length: PIECES }, (_, d) => each(d, `${d * HEAD_LANES}u`)).join(', ')})`
#let load = (name, at) => pieces((_, step) => `Vec(${name}[${at} + ${step}])`)

fn load_qkv(token: u32, part: u32, head: u32, thread: u32) -> Piece {
  let at = piece_at(token, 3u, part, head, thread);
  return {{load('qkv', 'at')}};
}

fn head_dot(x: Piece, y: Piece) -> f32 {
  var sums = Vec();
#for d in PIECES
  sums = fma(x[{{d}}], y[{{d}}], sums);
#end
  var sum = total(sums);
#for step in Math.log2(HEAD_LANES)
  sum += subgroupShuffleXor(sum, {{1 << step}}u);
#end
  return sum;
}

// weight · x + y
fn add_scaled(weight: f32, x: Piece, y: Piece) -> Piece {
  return {{pieces((d) => `fma(Vec(weight), x[${d}], y[${d}])`)}};
}

fn visible(query: u32, key: u32) -> bool { return {{CAUSAL ? 'key <= query' : 'true'}}; }

// The dropout factor of one attention weight.
fn kept(query_token: u32, head: u32, key: u32) -> f32 {
  return {{DROPOUT ? 'keep_pair((p.first + query_token) * p.heads + head, key)' : '1.0'}};
}
