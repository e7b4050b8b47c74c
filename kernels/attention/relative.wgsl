// XLNet's part of the scores, bias_ij = (q_i + v) · r_(i-j) + (q_i + w) · s_(segments differ), and its gradients. A softmax ignores
// what all its scores share, so the last term is taken relative to s_0.
//
// For the bias, and for the gradients of q and the terms, a tile holds its queries and walks over the distances. For the gradient
// of r, position c owns the distances c and c - length, and walks over the queries.

#include "attention/piece"
#include "attention/walk"

@tensor qkv;
// The token at position c of a sequence holds r_c, then r_(c - length).
@tensor distances;
// v, w and s_1 - s_0.
@tensor terms;
@scalars(read_write) bias;
@scalars dbias;
// The gradient of q is added to what is there. `dterms` has each token's share.
@tensor(read_write) dqkv;
@tensor(read_write) dterms;
@tensor(read_write) ddistances;
// Where in `tiles` the segment id of the first bound token is.
@param first_segment: u32;

// The parts that `load_part` knows. A DISTANCE's position counts from 1 - length.
const DISTANCE = 0u;
const QUERY_AND_V = 1u;
const QUERY_AND_W = 2u;
const SEGMENT_STEP = 3u;

fn term(tile: Tile, index: u32, i: u32) -> Vec { return load_terms(head_at(tile, 0, 3, index, i)); }

fn load_part(tile: Tile, position: u32, part: u32, i: u32) -> Vec {
  if part == DISTANCE {
    let ahead = position + 1 < tile.length;
    return load_distances(head_at(tile, token_at(tile, position + 1 - select(tile.length, 0, ahead)), 2, u32(ahead), i));
  }
  if part == SEGMENT_STEP { return term(tile, 2, i); }
  return load_qkv(head_at(tile, token_at(tile, position), 3, QUERY, i)) + term(tile, part - QUERY_AND_V, i);
}

fn crosses(tile: Tile, query: u32, key: u32) -> f32 {
  return f32(tiles[p.first_segment + token_at(tile, query)] != tiles[p.first_segment + token_at(tile, key)]);
}

// 0 for a pair that does not exist. A key before the first wraps around to a large number.
fn dbias_of(tile: Tile, query: u32, key: u32) -> f32 {
  return select(0.0, load_dbias(pair_at(tile, query, key)), query < tile.length && key < tile.length);
}

// The key that a query meets at the distance in this position.
fn key_at(tile: Tile, query: u32, position: u32) -> u32 { return query + tile.length - 1 - position; }

fn forward(tile: Tile, thread: u32) {
  let queries = load_rows(tile, QUERY_AND_V, thread);
  let by_segment = load_rows(tile, QUERY_AND_W, thread);
  let steps = load_rows(tile, SEGMENT_STEP, thread);
  var crossing: array<f32, OWN>;
  for (var own = 0u; own < OWN; own++) { crossing[own] = head_dot(by_segment[own], steps[0]); }
  for (var first = tile.first; first + 1 < tile.end + tile.length; first += STEP) {
    let scores = dots(queries, Block(tile, vec2(DISTANCE), first), 0, 0, thread);
    for (var own = 0u; own < OWN; own++) {
      let query = position_of(tile, own, thread);
      for (var mine = 0u; mine < MINE; mine++) {
        let key = key_at(tile, query, other_at(first, mine, 0, thread));
        let score = fma(crossing[own], crosses(tile, query, key), scores[own][mine]);
        if is_inside(tile, own, thread) && key < tile.length { store_bias(pair_at(tile, query, key), score); }
      }
    }
  }
}

fn by_query(tile: Tile, thread: u32) {
  var dq: Rows;
  var dcrossing: array<f32, OWN>;
  for (var first = tile.first; first + 1 < tile.end + tile.length; first += STEP) {
    var weights: Scores;
    for (var own = 0u; own < OWN; own++) {
      let query = position_of(tile, own, thread);
      for (var mine = 0u; mine < MINE; mine++) {
        let key = key_at(tile, query, other_at(first, mine, 0, thread));
        weights[own][mine] = dbias_of(tile, query, key);
        dcrossing[own] = fma(weights[own][mine], crosses(tile, query, key), dcrossing[own]);
      }
    }
    dq = add_weighted(dq, weights, Block(tile, vec2(DISTANCE), first), 0, 0, thread);
  }
  for (var own = 0u; own < OWN; own++) {
    let query = position_of(tile, own, thread);
    let token = tile.start + query;
    let slope = over_lanes(dcrossing[own], true);
    for (var piece = 0u; piece < PIECES; piece++) {
      if !is_inside(tile, own, thread) { continue; }
      let i = vector_of(piece, thread);
      let by_segment = slope * load_part(tile, query, SEGMENT_STEP, i);
      let dstep = slope * load_part(tile, query, QUERY_AND_W, i);
      store_dterms(head_at(tile, token, 3, 0, i), dq[own][piece]);
      store_dterms(head_at(tile, token, 3, 1, i), by_segment);
      store_dterms(head_at(tile, token, 3, 2, i), dstep);
      let at = head_at(tile, token, 3, QUERY, i);
      store_dqkv(at, load_dqkv(at) + dq[own][piece] + by_segment);
    }
  }
}

fn by_distance(tile: Tile, thread: u32) {
  var behind: Rows;
  var ahead: Rows;
  for (var first = 0u; first < tile.length; first += STEP) {
    var weights: array<Scores, 2>;
    for (var own = 0u; own < OWN; own++) {
      let distance = position_of(tile, own, thread);
      for (var mine = 0u; mine < MINE; mine++) {
        let query = other_at(first, mine, 0, thread);
        let wraps = query < distance;
        let weight = dbias_of(tile, query, query - distance + select(0, tile.length, wraps));
        weights[0][own][mine] = select(weight, 0.0, wraps);
        weights[1][own][mine] = select(0.0, weight, wraps);
      }
    }
    let block = Block(tile, vec2(QUERY_AND_V), first);
    behind = add_weighted(behind, weights[0], block, 0, 0, thread);
    ahead = add_weighted(ahead, weights[1], block, 0, 0, thread);
  }
  for (var own = 0u; own < OWN; own++) {
    if !is_inside(tile, own, thread) { continue; }
    let token = tile.start + position_of(tile, own, thread);
    for (var piece = 0u; piece < PIECES; piece++) {
      store_ddistances(head_at(tile, token, 2, 0, vector_of(piece, thread)), behind[own][piece]);
      store_ddistances(head_at(tile, token, 2, 1, vector_of(piece, thread)), ahead[own][piece]);
    }
  }
}

fn run(group: u32, thread: u32) {
  if has_bias { forward(tile_of(group), thread); }
  if has_dterms { by_query(tile_of(group), thread); }
  if has_ddistances { by_distance(tile_of(group), thread); }
}
