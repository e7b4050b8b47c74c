// y_i = Σ_j dropout(softmax_j(q_i · k_j / √HEAD_SIZE)) v_j within each sequence, by an online softmax: the running sums
// are rescaled as the running maximum grows, so no score is ever stored.

#include "attention/head"

@bind var<storage, read_write> y: array<{{vec(y)}}>;
#if stats
// Each query's largest score and the reciprocal of its sum. Kept apart, they stay exact however large the scores are.
@bind var<storage, read_write> stats: array<vec2f>;
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let query = position_of(tile, thread);
  let token = tile.start + query;
  let q = load_qkv(token, QUERY, tile.head, thread);
  var peak = -1e30;
  var sum = 0.0;
  var mixed = Piece();
  for (var key = 0u; key < {{CAUSAL ? 'tile.end' : 'tile.length'}}; key++) {
    let score = select(-1e30, SCALE * head_dot(q, load_qkv(tile.start + key, KEY, tile.head, thread)), visible(query, key));
    // One of the two factors is always 1.
    let smaller = exp(-abs(score - peak));
    let fade = select(1.0, smaller, score > peak);
    let weight = select(smaller, 1.0, score > peak);
    peak = max(peak, score);
    sum = fma(sum, fade, weight);
    let v = load_qkv(tile.start + key, VALUE, tile.head, thread);
    mixed = add_scaled(weight * kept(token, tile.head, key), v, {{pieces((d) => `fade * mixed[${d}]`)}});
  }
  if !stores(tile, thread) { return; }
  let at = piece_at(token, 1u, 0u, tile.head, thread);
  let share = 1.0 / sum;
#for d in PIECES
  y[at + {{d * HEAD_LANES}}u] = {{vec(y)}}(share * mixed[{{d}}]);
#end
#if stats
  if thread % {{HEAD_LANES}}u == 0u { stats[token * p.heads + tile.head] = vec2(peak, share); }
#end
}
