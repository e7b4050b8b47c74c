// Counter-based dropout: whether an element is kept depends only on a key and the element's position, so the backward
// pass recomputes the mask. `mix` in src/nn/random.ts is the same hash.

@param dropout_key: u32;
@param dropout_threshold: u32;
@param dropout_scale: f32;

fn hash_each(value: Index) -> Index {
  var h = (value ^ (value >> Index(16))) * 0x7feb352du;
  h = (h ^ (h >> Index(15))) * 0x846ca68bu;
  return h ^ (h >> Index(16));
}

fn hash(value: u32) -> u32 { return vec4u(hash_each(Index(value))).x; }

// 0 for a dropped element, 1 / (1 - rate) for a kept one.
fn keep(position: Index) -> Vec {
  let draw = hash_each(hash_each(position) + p.dropout_key);
  return select(Vec(), Vec(p.dropout_scale), draw >= Index(p.dropout_threshold));
}

// The same for a matrix too large to number in 32 bits, where each row has a key of its own.
fn row_key(row: u32) -> u32 { return hash(hash(row) + p.dropout_key); }
fn keep_in_row(key: u32, column: u32) -> f32 { return select(0.0, p.dropout_scale, hash(key + column) >= p.dropout_threshold); }
