// The softmax of q · k / √HEAD_SIZE, as every variant computes it. With relative positions, `bias` is added to each q · k.

@scalars bias;
@scalars(read_write) dbias;

fn score_of(tile: Tile, query: u32, key: u32, product: f32) -> f32 {
  let visible = query < tile.length && key < tile.length && (!CAUSAL || key <= query);
  var score = product;
  if has_bias { score += load_bias(pair_at(tile, query, key)); }
  return select(MASKED, SCALE * score, visible);
}

// The dropout factor of one attention weight.
fn kept(dropout_key: u32, key: u32) -> f32 { return select(1.0, keep_in_row(dropout_key, key), DROPOUT); }

fn dropout_key_of(tile: Tile, query: u32) -> u32 { return row_key((p.first + token_at(tile, query)) * p.heads + tile.head); }

// What the backward pass needs of a query. The largest score and the reciprocal of the softmax's sum are kept apart, so that they
// stay exact however large the scores are. With M the dropout factors and P the softmax,
//
//   δ_i = dy_i · y_i      dS_ij = P_ij (M_ij dy_i · v_j - δ_i)
//   dq_i = Σ_j dS_ij k_j / √HEAD_SIZE      dk_j = Σ_i dS_ij q_i / √HEAD_SIZE      dv_j = Σ_i P_ij M_ij dy_i
struct Query { row_max: f32, reciprocal: f32, delta: f32, dropout_key: u32 }

// [tokens, heads, the first three of those]
@scalars(read_write) stats;
fn stats_at(tile: Tile, query: u32) -> u32 { return 3 * (token_at(tile, query) * p.heads + tile.head); }

fn save_query(tile: Tile, query: u32, row_max: f32, reciprocal: f32) {
  store_stats(stats_at(tile, query), row_max);
  store_stats(stats_at(tile, query) + 1, reciprocal);
}

fn saved_query(tile: Tile, query: u32, delta: f32) -> Query {
  return Query(load_stats(stats_at(tile, query)), load_stats(stats_at(tile, query) + 1), delta, dropout_key_of(tile, query));
}

// P M, and dS.
struct Pair { weight: f32, dscore: f32 }

// `at` is the query's and the key's position, and `products` are q · k and dy · v. The owner of a query also stores the bias's gradient.
fn pair_of(tile: Tile, query: Query, at: vec2u, products: vec2f, owns_query: bool) -> Pair {
  let weight = exp(min(score_of(tile, at.x, at.y, products.x) - query.row_max, 0.0)) * query.reciprocal;
  let factor = kept(query.dropout_key, at.y);
  let dscore = weight * (factor * products.y - query.delta);
  if owns_query && at.x < tile.end && at.y < tile.length { store_dbias(pair_at(tile, at.x, at.y), SCALE * dscore); }
  return Pair(weight * factor, dscore);
}
