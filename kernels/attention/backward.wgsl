// Attention's gradient, with the weights P recomputed from the forward pass's statistics. With M the dropout factors,
//
//   δ_i = dy_i · y_i      dS_ij = P_ij (M_ij dy_i · v_j - δ_i) / √HEAD_SIZE
//   dq_i = Σ_j dS_ij k_j      dk_j = Σ_i dS_ij q_i      dv_j = Σ_i P_ij M_ij dy_i
//
// It runs twice, so that every sum has one owner and a fixed order: first by query (BY_QUERY), for δ and dq; then by
// key, for dk and dv.

#include "attention/head"

@bind var<storage> dy: array<{{vec(dy)}}>;
@bind var<storage> stats: array<vec2f>;
@bind var<storage, read_write> dqkv: array<{{vec(dqkv)}}>;
#if BY_QUERY
@bind var<storage> y: array<{{vec(y)}}>;
@bind var<storage, read_write> delta: array<f32>;
#else
@bind var<storage> delta: array<f32>;
#end

fn load_dy(token: u32, head: u32, thread: u32) -> Piece {
  let at = piece_at(token, 1u, 0u, head, thread);
  return {{load('dy', 'at')}};
}

fn store(token: u32, part: u32, head: u32, thread: u32, value: Piece) {
  let at = piece_at(token, 3u, part, head, thread);
#for d in PIECES
  dqkv[at + {{d * HEAD_LANES}}u] = {{vec(dqkv)}}(value[{{d}}]);
#end
}

fn weight_of(q: Piece, k: Piece, stat: vec2f, seen: bool) -> f32 {
  return select(0.0, exp(min(SCALE * head_dot(q, k) - stat.x, 0.0)) * stat.y, seen);
}

fn run(group: u32, thread: u32) {
  let tile = tile_of(group);
  let head = tile.head;
  let position = position_of(tile, thread);
  let token = tile.start + position;
#if BY_QUERY
  let q = load_qkv(token, QUERY, head, thread);
  let upstream = load_dy(token, head, thread);
  let at = piece_at(token, 1u, 0u, head, thread);
  let my_delta = head_dot(upstream, {{load('y', 'at')}});
  let stat = stats[token * p.heads + head];
  var dq = Piece();
  for (var key = 0u; key < {{CAUSAL ? 'tile.end' : 'tile.length'}}; key++) {
    let k = load_qkv(tile.start + key, KEY, head, thread);
    let weight = weight_of(q, k, stat, visible(position, key));
    let dweight = kept(token, head, key) * head_dot(upstream, load_qkv(tile.start + key, VALUE, head, thread));
    dq = add_scaled(SCALE * weight * (dweight - my_delta), k, dq);
  }
  if !stores(tile, thread) { return; }
  store(token, QUERY, head, thread, dq);
  if thread % {{HEAD_LANES}}u == 0u { delta[token * p.heads + head] = my_delta; }
#else
  let k = load_qkv(token, KEY, head, thread);
  let v = load_qkv(token, VALUE, head, thread);
  var dk = Piece();
  var dv = Piece();
  for (var query = {{CAUSAL ? 'tile.first' : '0u'}}; query < tile.length; query++) {
    let other = tile.start + query;
    let q = load_qkv(other, QUERY, head, thread);
    let upstream = load_dy(other, head, thread);
    let weight = weight_of(q, k, stats[other * p.heads + head], visible(query, position));
    let factor = kept(other, head, position);
    dv = add_scaled(weight * factor, upstream, dv);
    dk = add_scaled(SCALE * weight * (factor * head_dot(upstream, v) - delta[other * p.heads + head]), q, dk);
  }
  if !stores(tile, thread) { return; }
  store(token, KEY, head, thread, dk);
  store(token, VALUE, head, thread, dv);
#end
}
