// y_i = Σ_j dropout(softmax_j(q_i · k_j / √HEAD_SIZE)) v_j on tensor cores, with an online softmax that rescales once for each
// block of keys.

#include "attention/flash"

@bind var<storage, read_write> y: array<vec4u>;

// Workgroup memory holds the queries, then scores or results. After those come the block's keys, and then in their place its values.
const KEYS = TILE * max(SCORE_PITCH, RESULT_PITCH);
const STAGED = KEYS + BLOCK * HEAD_PITCH;

fn load_chunk(tile: Tile, position: u32, part: u32, chunk: u32) -> vec4u { return qkv[chunk_at(tile, position, 3, part, chunk)]; }
fn store_chunk(tile: Tile, position: u32, part: u32, chunk: u32, value: vec4u) { y[chunk_at(tile, position, 1, 0, chunk)] = value; }

fn over_row(value: f32, is_sum: bool) -> f32 {
  var result = value;
  for (var mask = 1u; mask < ROW_LANES; mask *= 2) { result = sum_or_max(result, subgroupShuffleXor(result, mask % ROW_LANES), is_sum); }
  return result;
}

fn run(group: u32, thread: u32, subgroup: u32) {
  let tile = tile_of(group);
  let query = min(tile.first + thread / ROW_LANES, tile.end - 1);
  let dropout_key = dropout_key_of(tile, query);
  let end = select(tile.length, tile.end, CAUSAL);
  stage_heads(0, tile, QUERY, tile.first, TILE, thread);
  stage_heads(KEYS, tile, KEY, 0, BLOCK, thread);
  workgroupBarrier();
  let queries = own_heads(0, subgroup);
  var row_max = MASKED;
  var sum = 0.0;
  var mixed: Share;

  for (var first = 0u; first < end; first += BLOCK) {
    if first > 0 { stage_heads(KEYS, tile, KEY, first, BLOCK, thread); }
    workgroupBarrier();
    store_scores(0, queries, KEYS, subgroup);
    workgroupBarrier();
    stage_heads(KEYS, tile, VALUE, first, BLOCK, thread);

    var scores: array<vec4f, STRIPS * STRIP_QUADS>;
    var block_max = vec4f(row_max);
    for (var i = 0u; i < STRIPS * STRIP_QUADS; i++) {
      let key = first + strip_column(i / STRIP_QUADS, thread) + 4 * (i % STRIP_QUADS);
      let products = bitcast<vec4f>(staged[strip_at(i / STRIP_QUADS, thread) + i % STRIP_QUADS]);
      for (var j = 0u; j < 4; j++) { scores[i][j] = score_of(tile, query, key + j, products[j]); }
      block_max = max(block_max, scores[i]);
    }
    let new_max = over_row(largest(block_max), false);
    let rescale = exp(row_max - new_max);
    row_max = new_max;
    sum *= rescale;
    for (var i = 0u; i < STRIPS * STRIP_QUADS; i++) {
      let key = first + strip_column(i / STRIP_QUADS, thread) + 4 * (i % STRIP_QUADS);
      scores[i] = exp(scores[i] - row_max);
      sum += total(scores[i]);
      for (var j = 0u; j < 4; j++) { scores[i][j] *= kept(dropout_key, key + j); }
    }
    for (var i = 0u; i < STRIPS * STRIP_QUADS; i += 2) {
      staged[strip_at(i / STRIP_QUADS, thread) + i % STRIP_QUADS / 2] = chunk_of(scores[i], scores[i + 1]);
    }
    workgroupBarrier();
    let added = share_of(add_weighted(Results(), 0, KEYS, subgroup), thread, subgroup);
    for (var i = 0u; i < OWN_QUADS; i++) { mixed[i] = fma(mixed[i], vec4f(rescale), added[i]); }
  }

  let reciprocal = 1.0 / over_row(sum, true);
  store_share(tile, 0, reciprocal, mixed, thread);
  if thread % ROW_LANES == 0 && tile.first + thread / ROW_LANES < tile.end { save_query(tile, query, row_max, reciprocal); }
}
