// Attention's gradient on any adapter, with the softmax recomputed from the forward pass's statistics. softmax.wgsl has the maths.
//
// It runs twice, so that every sum has one owner and a fixed order. First a tile holds its q and dy, and walks over k and v, for δ
// and dq. Then, with OWNS_KEYS, it holds its k and v and walks over q and dy, for dk and dv.

#include "attention/piece"
#include "attention/walk"
#include "attention/softmax"

@tensor qkv;
@tensor y;
@tensor dy;
@tensor(read_write) dqkv;

const OWN_PARTS = select(vec2(QUERY, UPSTREAM), vec2(KEY, VALUE), OWNS_KEYS);
const OTHER_PARTS = select(vec2(KEY, VALUE), vec2(QUERY, UPSTREAM), OWNS_KEYS);

fn load_part(tile: Tile, position: u32, part: u32, i: u32) -> Vec {
  let token = token_at(tile, position);
  if part == UPSTREAM { return load_dy(head_at(tile, token, 1, 0, i)); }
  if part == RESULT { return load_y(head_at(tile, token, 1, 0, i)); }
  return load_qkv(head_at(tile, token, 3, part, i));
}

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let first_own = load_rows(tile, OWN_PARTS.x, thread);
  let second_own = load_rows(tile, OWN_PARTS.y, thread);
  var queries: array<Query, OWN>;
  if !OWNS_KEYS {
    let results = load_rows(tile, RESULT, thread);
    for (var own = 0u; own < OWN; own++) {
      let position = position_of(tile, own, thread);
      queries[own] = saved_query(tile, position, head_dot(second_own[own], results[own]));
      if is_inside(tile, own, thread) && thread % HEAD_LANES == 0 { store_stats(stats_at(tile, position) + 2, queries[own].delta); }
    }
  }

  var dfirst: Rows;
  var dvalues: Rows;
  let start = select(0, tile.first, CAUSAL && OWNS_KEYS);
  let end = select(tile.length, tile.end, CAUSAL && !OWNS_KEYS);
  for (var at = start; at < end; at += BLOCK) {
    let block = Block(tile, OTHER_PARTS, at);
    stage(block, thread);
    for (var step = 0u; step < BLOCK && (BLOCK == STEP || at + step < end); step += STEP) {
      let first = at + step;
      var dscores = dots(first_own, block, 0, step, thread);
      var weights = dots(second_own, block, 1, step, thread);
      for (var mine = 0u; mine < MINE; mine++) {
        let other = other_at(first, mine, 0, thread);
        let walked = saved_query(tile, other, load_stats(stats_at(tile, other) + 2));
        for (var own = 0u; own < OWN; own++) {
          let positions = vec2(tile.first + (own * THREADS + thread) / HEAD_LANES, other);
          var query = queries[own];
          if OWNS_KEYS { query = walked; }
          let pair = pair_of(tile, query, select(positions, positions.yx, OWNS_KEYS), vec2(dscores[own][mine], weights[own][mine]), !OWNS_KEYS);
          dscores[own][mine] = pair.dscore;
          weights[own][mine] = pair.weight;
        }
      }
      dfirst = add_weighted(dfirst, dscores, block, 0, step, thread);
      if OWNS_KEYS { dvalues = add_weighted(dvalues, weights, block, 1, step, thread); }
    }
  }

  for (var own = 0u; own < OWN; own++) {
    if !is_inside(tile, own, thread) { continue; }
    let token = tile.start + position_of(tile, own, thread);
    for (var i = 0u; i < PIECES; i++) {
      store_dqkv(head_at(tile, token, 3, OWN_PARTS.x, vector_of(i, thread)), SCALE * dfirst[own][i]);
      if OWNS_KEYS { store_dqkv(head_at(tile, token, 3, VALUE, vector_of(i, thread)), dvalues[own][i]); }
    }
  }
}
