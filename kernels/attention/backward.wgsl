// Attention's gradient, with the weights P recomputed from the forward pass's statistics. With M the dropout factors,
//
//   δ_i = dy_i · y_i      dS_ij = P_ij (M_ij dy_i · v_j - δ_i) / √HEAD_SIZE
//   dq_i = Σ_j dS_ij k_j      dk_j = Σ_i dS_ij q_i      dv_j = Σ_i P_ij M_ij dy_i
//
// It runs once for each OWNER, so that every sum has one owner and a fixed order: by 'query', for δ and dq; by 'key',
// for dk and dv; and with relative positions by 'distance', for dr_d = Σ_i dS_(i, i-d) (q_i + v).
//
// WebGPU promises a kernel only 8 buffers. Relative positions leave 'query' none for y, so a pass by 'delta' comes first.

#include "attention/head"

@bind var<storage> dy: array<{{vec(dy)}}>;
{{loader('dy', 1)}}
// The pass that is given y works out δ, and adds it to the statistics.
@bind var<storage{{y ? ', read_write' : ''}}> stats: array<f32>;
#if y
@bind var<storage> y: array<{{vec(y)}}>;
{{loader('y', 1)}}
#end
#if OWNER === 'distance'
@bind var<storage, read_write> ddistances: array<{{vec(ddistances)}}>;
{{storer('ddistances', 2, ddistances)}}
#end
#if OWNER === 'query' || OWNER === 'key'
@bind var<storage, read_write> dqkv: array<{{vec(dqkv)}}>;
{{storer('dqkv', 3, dqkv)}}
#end

// What the gradient needs from a query's row.
struct Row { query: Query, upstream: Piece, stat: vec2f, delta: f32 }

fn row_at(tile: Tile, position: u32, thread: u32) -> Row {
  let token = tile.start + position;
  let upstream = load_dy(token, 0u, tile.head, thread);
  let at = stats_at(token, tile.head);
#if y
  let delta = head_dot(upstream, load_y(token, 0u, tile.head, thread));
  if stores(tile, thread) && thread % {{HEAD_LANES}}u == 0u { stats[at + 2u] = delta; }
#else
  let delta = stats[at + 2u];
#end
  return Row(query_at(tile, position, thread), upstream, vec2(stats[at], stats[at + 1u]), delta);
}

// P M, and dS.
struct Pair { weight: f32, dscore: f32 }

fn pair_of(tile: Tile, row: Row, key: u32, k: Piece, v: Piece, thread: u32) -> Pair {
  let excess = min(score_of(tile, row.query, key, k, thread) - row.stat.x, 0.0);
  let weight = select(0.0, exp(excess) * row.stat.y, visible(row.query.position, key));
  let factor = kept(dropout_key_of(tile, row.query.position), key);
  return Pair(weight * factor, SCALE * weight * (factor * head_dot(row.upstream, v) - row.delta));
}

#if OWNER === 'delta'
fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  _ = row_at(tile, position_of(tile, thread), thread);
}
#end

#if OWNER === 'query'
#if distances
// Each token's share of the gradient of `terms`.
@bind var<storage, read_write> dterms: array<Vec>;
{{storer('dterms', 5, 'f32')}}
#end

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let head = tile.head;
  let position = position_of(tile, thread);
  let row = row_at(tile, position, thread);
  var dq = Piece();
#if distances
  var dq_by_distance = Piece();
  var dcrossing = 0.0;
#end
  for (var key = 0u; key < {{CAUSAL ? 'tile.end' : 'tile.length'}}; key++) {
    let k = load_qkv(tile.start + key, KEY, head, thread);
    let dscore = pair_of(tile, row, key, k, load_qkv(tile.start + key, VALUE, head, thread), thread).dscore;
    dq = add_scaled(dscore, k, dq);
#if distances
    dq_by_distance = add_scaled(dscore, distance_key(tile, position, key, thread), dq_by_distance);
    dcrossing += dscore * crosses(tile, position, key);
#end
  }
  if !stores(tile, thread) { return; }
  let token = tile.start + position;
#if distances
  let dq_by_segment = scaled(dcrossing, segment_step(head, thread));
  store_dterms(token, 0u, head, thread, dq);
  store_dterms(token, 1u, head, thread, dq_by_distance);
  store_dterms(token, 2u, head, thread, dq_by_segment);
  store_dterms(token, 3u, head, thread, scaled(-dcrossing, row.query.by_segment));
  store_dterms(token, 4u, head, thread, scaled(dcrossing, row.query.by_segment));
  dq = add_scaled(1.0, dq, add_scaled(1.0, dq_by_distance, dq_by_segment));
#end
  store_dqkv(token, QUERY, head, thread, dq);
}
#end

#if OWNER === 'key'
fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let key = position_of(tile, thread);
  let k = load_qkv(tile.start + key, KEY, tile.head, thread);
  let v = load_qkv(tile.start + key, VALUE, tile.head, thread);
  var dk = Piece();
  var dv = Piece();
  for (var query = {{CAUSAL ? 'tile.first' : '0u'}}; query < tile.length; query++) {
    let row = row_at(tile, query, thread);
    let pair = pair_of(tile, row, key, k, v, thread);
    dv = add_scaled(pair.weight, row.upstream, dv);
    dk = add_scaled(pair.dscore, row.query.content, dk);
  }
  if !stores(tile, thread) { return; }
  store_dqkv(tile.start + key, KEY, tile.head, thread, dk);
  store_dqkv(tile.start + key, VALUE, tile.head, thread, dv);
}
#end

#if OWNER === 'distance'
// Position c owns the distances c and c - length. Between them, they pair each query with exactly one key.
fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let distance = position_of(tile, thread);
  var behind = Piece();
  var ahead = Piece();
  for (var query = 0u; query < tile.length; query++) {
    let row = row_at(tile, query, thread);
    let wraps = query < distance;
    let key = query - distance + select(0u, tile.length, wraps);
    let k = load_qkv(tile.start + key, KEY, tile.head, thread);
    let dscore = pair_of(tile, row, key, k, load_qkv(tile.start + key, VALUE, tile.head, thread), thread).dscore;
    behind = add_scaled(select(dscore, 0.0, wraps), row.query.by_distance, behind);
    ahead = add_scaled(select(0.0, dscore, wraps), row.query.by_distance, ahead);
  }
  if !stores(tile, thread) { return; }
  store_ddistances(tile.start + distance, 0u, tile.head, thread, behind);
  store_ddistances(tile.start + distance, 1u, tile.head, thread, ahead);
}
#end
