// y_i = Σ_j dropout(softmax_j(q_i · k_j / √HEAD_SIZE)) v_j within each sequence. No score is ever stored.

#include "attention/head"

@bind var<storage, read_write> y: array<{{vec(y)}}>;
{{storer('y', 1, y)}}
#if stats
@bind var<storage, read_write> stats: array<f32>;
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let query = query_at(tile, position_of(tile, thread), thread);
  var running = Running(MASKED, 0.0, Piece());
  for (var key = 0u; key < {{CAUSAL ? 'tile.end' : 'tile.length'}}; key++) {
    let score = score_of(tile, query, key, load_qkv(tile.start + key, KEY, tile.head, thread), thread);
    let value = load_qkv(tile.start + key, VALUE, tile.head, thread);
    running = absorb(running, select(MASKED, score, visible(query.position, key)), kept(dropout_key_of(tile, query.position), key), value);
  }
  if !stores(tile, thread) { return; }
  let token = tile.start + query.position;
  store_y(token, 0u, tile.head, thread, scaled(1.0 / running.sum, running.mixed));
#if stats
  if thread % {{HEAD_LANES}}u == 0u {
    stats[stats_at(token, tile.head)] = running.peak;
    stats[stats_at(token, tile.head) + 1u] = 1.0 / running.sum;
  }
#end
}
