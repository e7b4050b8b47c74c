// Counter-based dropout: whether an element is kept depends only on a key and the element's position, so the backward
// pass recomputes the mask.

#include "common/hash"

@param dropout_key: u32;
@param dropout_threshold: u32;
@param dropout_scale: f32;

// 0 for a dropped element, 1 / (1 - rate) for a kept one.
fn keep(position: Index) -> Vec {
  let draw = hash_each(hash_each(position) + p.dropout_key);
  return select(Vec(), Vec(p.dropout_scale), draw >= Index(p.dropout_threshold));
}

// The same for a matrix too large to number in 32 bits, where each row has a key of its own.
fn row_key(row: u32) -> u32 { return hash(hash(row) + p.dropout_key); }
fn keep_in_row(key: u32, column: u32) -> f32 { return select(0.0, p.dropout_scale, hash(key + column) >= p.dropout_threshold); }
