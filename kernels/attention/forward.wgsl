// y_i = Σ_j dropout(softmax_j(q_i · k_j / √HEAD_SIZE)) v_j within each sequence, on any adapter. No score is ever stored: an
// online softmax rescales its sums once for each step of keys.

#include "attention/piece"
#include "attention/walk"
#include "attention/softmax"

@tensor qkv;
@tensor(read_write) y;

fn load_part(tile: Tile, position: u32, part: u32, i: u32) -> Vec { return load_qkv(head_at(tile, token_at(tile, position), 3, part, i)); }

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let queries = load_rows(tile, QUERY, thread);
  let end = select(tile.length, tile.end, CAUSAL);
  var mixed: Rows;
  var row_max: array<f32, OWN>;
  var sum: array<f32, OWN>;
  for (var own = 0u; own < OWN; own++) { row_max[own] = MASKED; }

  for (var at = 0u; at < end; at += BLOCK) {
    let block = Block(tile, vec2(KEY, VALUE), at);
    stage(block, thread);
    for (var step = 0u; step < BLOCK && (BLOCK == STEP || at + step < end); step += STEP) {
      let first = at + step;
      var weights = dots(queries, block, 0, step, thread);
      for (var own = 0u; own < OWN; own++) {
        let query = position_of(tile, own, thread);
        var new_max = row_max[own];
        for (var mine = 0u; mine < MINE; mine++) {
          weights[own][mine] = score_of(tile, query, other_at(first, mine, 0, thread), weights[own][mine]);
          new_max = max(new_max, weights[own][mine]);
        }
        new_max = over_lanes(new_max, false);
        let rescale = exp(row_max[own] - new_max);
        row_max[own] = new_max;
        sum[own] *= rescale;
        for (var i = 0u; i < PIECES; i++) { mixed[own][i] *= rescale; }
        for (var mine = 0u; mine < MINE; mine++) {
          let weight = exp(weights[own][mine] - new_max);
          sum[own] += weight;
          weights[own][mine] = weight * kept(dropout_key_of(tile, query), other_at(first, mine, 0, thread));
        }
      }
      mixed = add_weighted(mixed, weights, block, 1, step, thread);
    }
  }

  for (var own = 0u; own < OWN; own++) {
    let query = position_of(tile, own, thread);
    let reciprocal = 1.0 / over_lanes(sum[own], true);
    if is_inside(tile, own, thread) {
      for (var i = 0u; i < PIECES; i++) { store_y(head_at(tile, tile.start + query, 1, 0, vector_of(i, thread)), reciprocal * mixed[own][i]); }
      if thread % HEAD_LANES == 0 { save_query(tile, query, row_max[own], reciprocal); }
    }
  }
}
