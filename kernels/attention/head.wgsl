// What attention's forward and backward kernels share. A token's row of `qkv` is its queries, keys and values.
//
// A workgroup takes one head of a tile of tokens from one sequence, and loops over that sequence. The looped-over token
// is the same for the whole workgroup, so its loads are broadcasts, and there is no workgroup memory and no barrier.
//
// With `distances`, the score is XLNet's: (q_i + u) · k_j + (q_i + v) · r_(i-j) + (q_i + w) · s_(segments differ).
// A softmax ignores what all its scores share, so the last term is taken relative to s_0.

#include "attention/tile"
#include "common/entry"
#include "attention/piece"

@bind var<storage> qkv: array<{{vec(qkv)}}>;
{{loader('qkv', 3)}}

// An invocation past the tile's end repeats the last position, and stores nothing.
fn position_of(tile: Tile, thread: u32) -> u32 { return min(tile.first + thread / HEAD_LANES, tile.end - 1u); }
fn stores(tile: Tile, thread: u32) -> bool { return tile.first + thread / HEAD_LANES < tile.end; }

#if distances
// The token at position c of a sequence holds r_c, then r_(c - length).
@bind var<storage> distances: array<{{vec(distances)}}>;
{{loader('distances', 2)}}
// u, v, w, s_0 and s_1.
@bind var<storage> terms: array<Vec>;
{{loader('terms', 5)}}
// Where in `tiles` the segment id of the first bound token is.
@param first_segment: u32;

struct Query { position: u32, content: Piece, by_distance: Piece, by_segment: Piece, crossing: f32 }

fn segment_step(head: u32, thread: u32) -> Piece {
  return add_scaled(-1.0, load_terms(0u, 3u, head, thread), load_terms(0u, 4u, head, thread));
}

fn query_at(tile: Tile, position: u32, thread: u32) -> Query {
  let q = load_qkv(tile.start + position, QUERY, tile.head, thread);
#for i in 3
  let q{{i}} = add_scaled(1.0, q, load_terms(0u, {{i}}u, tile.head, thread));
#end
  return Query(position, q0, q1, q2, head_dot(q2, segment_step(tile.head, thread)));
}

fn distance_key(tile: Tile, query: u32, key: u32, thread: u32) -> Piece {
  return load_distances(tile.start + query - key + select(0u, tile.length, query < key), u32(query < key), tile.head, thread);
}

fn crosses(tile: Tile, query: u32, key: u32) -> f32 {
  let segments = p.first_segment + tile.start;
  return f32(tiles[segments + query] != tiles[segments + key]);
}

fn score_of(tile: Tile, query: Query, key: u32, k: Piece, thread: u32) -> f32 {
  let by_distance = head_dot(query.by_distance, distance_key(tile, query.position, key, thread));
  return SCALE * fma(query.crossing, crosses(tile, query.position, key), head_dot(query.content, k) + by_distance);
}
#else
struct Query { position: u32, content: Piece }

fn query_at(tile: Tile, position: u32, thread: u32) -> Query {
  return Query(position, load_qkv(tile.start + position, QUERY, tile.head, thread));
}

fn score_of(tile: Tile, query: Query, key: u32, k: Piece, thread: u32) -> f32 { return SCALE * head_dot(query.content, k); }
#end
