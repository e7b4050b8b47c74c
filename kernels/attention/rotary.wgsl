// Rotary positions for grouped-query attention. Element j of a query or a key, and element j of its second half, are turned as a
// pair by the token's j-th angle. Each of the KV_HEADS keys and values is then repeated for its group of queries.
//
// A `grouped` row has HEADS queries, then KV_HEADS keys and as many values; a `repeated` row has HEADS of each. Going BACKWARD,
// x is the repeated one: its copies are added up, and turned back.

#include "common/elementwise"

@tensor x;
// For each token, the cosines and then the sines.
@tensor angles;
@tensor(read_write) y;

// The vectors in half a head.
const HALF = HEAD_SIZE / 2 / VEC;
const GROUP = HEADS / KV_HEADS;

// `i` counts pairs of vectors in the grouped rows, of which a token has WIDTH.
fn apply(i: u32) {
  let token = i / WIDTH;
  let head = i % WIDTH / HALF;
  let j = i % HALF;
  let is_query = head < HEADS;
  let copies = select(u32(GROUP), 1, is_query);
  let grouped = 2 * (i - j) + j;
  let repeated = 2 * HALF * (3 * HEADS * token + select(HEADS + (head - HEADS) * GROUP, head, is_query)) + j;

  let is_value = head >= HEADS + KV_HEADS;
  let cosine = select(load_angles(2 * HALF * token + j), Vec(1), is_value);
  let sine = select(load_angles(2 * HALF * token + HALF + j), Vec(), is_value);
  if BACKWARD {
    var first = Vec();
    var second = Vec();
    for (var copy = 0u; copy < copies; copy++) {
      first += load_x(repeated + 2 * HALF * copy);
      second += load_x(repeated + 2 * HALF * copy + HALF);
    }
    store_y(grouped, first * cosine + second * sine);
    store_y(grouped + HALF, second * cosine - first * sine);
  } else {
    let first = load_x(grouped);
    let second = load_x(grouped + HALF);
    for (var copy = 0u; copy < copies; copy++) {
      store_y(repeated + 2 * HALF * copy, first * cosine - second * sine);
      store_y(repeated + 2 * HALF * copy + HALF, second * cosine + first * sine);
    }
  }
}
