// Attention's gradient on tensor cores, with the softmax recomputed from the forward pass's statistics. softmax.wgsl has the maths.
//
// Each tile has two workgroups, so that every sum has one owner and a fixed order. One holds the tile's q and dy, and walks over
// k and v. The other holds its k and v, walks over q and dy, and so sees the same two matrices transposed.

#include "attention/flash"

@bind var<storage> y: array<vec4u>;
@bind var<storage> dy: array<vec4u>;
@bind var<storage, read_write> dqkv: array<vec4u>;

// Workgroup memory holds q · k, which becomes dS, and dy · v, which becomes P M. The block's q or k follows, then its dy or v.
const SECOND_SCORES = TILE * SCORE_PITCH;
const FIRST_HEADS = max(2 * SECOND_SCORES, TILE * max(RESULT_PITCH, 2 * HEAD_PITCH));
const SECOND_HEADS = FIRST_HEADS + BLOCK * HEAD_PITCH;
const STAGED = SECOND_HEADS + BLOCK * HEAD_PITCH;

var<workgroup> queries: array<Query, max(TILE, BLOCK)>;

fn load_chunk(tile: Tile, position: u32, part: u32, chunk: u32) -> vec4u {
  if part == UPSTREAM { return dy[chunk_at(tile, position, 1, 0, chunk)]; }
  return qkv[chunk_at(tile, position, 3, part, chunk)];
}

fn store_chunk(tile: Tile, position: u32, part: u32, chunk: u32, value: vec4u) { dqkv[chunk_at(tile, position, 3, part, chunk)] = value; }

fn stage_queries(tile: Tile, first: u32, count: u32, thread: u32) {
  if thread >= count { return; }
  let position = first + thread;
  var delta = vec4f();
  for (var chunk = 0u; chunk < HEAD_CHUNKS; chunk++) {
    let at = chunk_at(tile, position, 1, 0, chunk);
    let upstream = values_of(dy[at]);
    let result = values_of(y[at]);
    delta = fma(upstream[0], result[0], fma(upstream[1], result[1], delta));
  }
  queries[thread] = saved_query(tile, position, total(delta));
}

// Turns an invocation's strips of both score matrices into weights. `first` is the block's first position.
fn weigh(tile: Tile, first: u32, owns_keys: bool, thread: u32) {
  let own = tile.first + thread / ROW_LANES;
  for (var strip = 0u; strip < STRIPS; strip++) {
    let at = strip_at(strip, thread);
    var dscores: array<vec4f, STRIP_QUADS>;
    var weights: array<vec4f, STRIP_QUADS>;
    for (var i = 0u; i < STRIP_QUADS; i++) {
      let score = bitcast<vec4f>(staged[at + i]);
      let dweight = bitcast<vec4f>(staged[SECOND_SCORES + at + i]);
      for (var j = 0u; j < 4; j++) {
        let column = strip_column(strip, thread) + 4 * i + j;
        let positions = vec2(own, first + column);
        let query = queries[select(thread / ROW_LANES, column, owns_keys)];
        let pair = pair_of(tile, query, select(positions, positions.yx, owns_keys), vec2(score[j], dweight[j]), !owns_keys);
        dscores[i][j] = pair.dscore;
        weights[i][j] = pair.weight;
      }
    }
    for (var i = 0u; i < STRIP_QUADS; i += 2) {
      staged[at + i / 2] = chunk_of(dscores[i], dscores[i + 1]);
      if owns_keys { staged[SECOND_SCORES + at + i / 2] = chunk_of(weights[i], weights[i + 1]); }
    }
  }
}

fn differentiate(tile: Tile, owns_keys: bool, thread: u32, subgroup: u32) {
  let own = select(vec2(QUERY, UPSTREAM), vec2(KEY, VALUE), owns_keys);
  let other = select(vec2(KEY, VALUE), vec2(QUERY, UPSTREAM), owns_keys);
  stage_heads(0, tile, own.x, tile.first, TILE, thread);
  stage_heads(TILE * HEAD_PITCH, tile, own.y, tile.first, TILE, thread);
  if !owns_keys { stage_queries(tile, tile.first, TILE, thread); }
  workgroupBarrier();
  let first_own = own_heads(0, subgroup);
  let second_own = own_heads(TILE * HEAD_PITCH, subgroup);
  var dfirst: Results;
  var dvalues: Results;

  let end = select(tile.length, tile.end, CAUSAL && !owns_keys);
  for (var first = select(0, tile.first, CAUSAL && owns_keys); first < end; first += BLOCK) {
    workgroupBarrier();
    stage_heads(FIRST_HEADS, tile, other.x, first, BLOCK, thread);
    stage_heads(SECOND_HEADS, tile, other.y, first, BLOCK, thread);
    if owns_keys { stage_queries(tile, first, BLOCK, thread); }
    workgroupBarrier();
    store_scores(0, first_own, FIRST_HEADS, subgroup);
    store_scores(SECOND_SCORES, second_own, SECOND_HEADS, subgroup);
    workgroupBarrier();
    weigh(tile, first, owns_keys, thread);
    workgroupBarrier();
    dfirst = add_weighted(dfirst, 0, FIRST_HEADS, subgroup);
    if owns_keys { dvalues = add_weighted(dvalues, SECOND_SCORES, SECOND_HEADS, subgroup); }
  }
  store_share(tile, own.x, SCALE, share_of(dfirst, thread, subgroup), thread);
  if owns_keys { store_share(tile, VALUE, 1.0, share_of(dvalues, thread, subgroup), thread); }
}

// Two calls, so that each is compiled for its own part.
fn run(group: u32, thread: u32, subgroup: u32) {
  let half = p.groups / 2;
  if group < half {
    differentiate(tile_of(group), true, thread, subgroup);
  } else {
    differentiate(tile_of(group - half), false, thread, subgroup);
  }
}
