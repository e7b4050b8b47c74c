// Perturbs a row's logits so that their argmax is a sample: y = x / temperature + Gumbel noise, over the tokens that top-k and
// then top-p keep. A workgroup takes a row. Each cut is found by bisection, so nothing is sorted.

#include "common/rowwise"
#include "common/hash"

@tensor x;
// The key of each row's noise.
@bind var<storage> keys: array<u32>;
@tensor(read_write) y;
@param temperature: f32;
// 0 and 1 keep every token.
@param top_k: u32;
@param top_p: f32;

const RULED_OUT = -3e38;

// Whole numbers in the order of the logits.
fn rank_of(logits: Vec) -> Index {
  let bits = bitcast<Index>(logits);
  return select(bits | Index(0x80000000), ~bits, bits > Index(0x80000000));
}

struct Row { start: u32, maximum: f32, thread: u32 }

fn scaled(row: Row, logits: Vec) -> Vec { return max(logits - row.maximum, Vec(-1e4 * p.temperature)) / p.temperature; }

// How many tokens rank at `cut` or above, or their unnormalised probability.
fn amount_from(row: Row, cut: u32, counting: bool) -> f32 {
  var sums = Vec();
  for (var i = row.thread; i < p.width; i += THREADS) {
    let logits = load_x(row.start + i);
    var amounts = Vec(1);
    if !counting { amounts = exp(scaled(row, logits)); }
    sums += select(Vec(), amounts, rank_of(logits) >= Index(cut));
  }
  return row_sum(total(sums), row.thread);
}

// The highest cut that leaves at least this amount.
fn cut_for(row: Row, wanted: f32, counting: bool) -> u32 {
  var cut = 0u;
  for (var bit = 0x80000000u; bit > 0; bit >>= 1) {
    if amount_from(row, cut | bit, counting) >= wanted { cut |= bit; }
  }
  return cut;
}

fn gumbel(draw: Index) -> Vec {
  let u = min((Vec(draw) + 0.5) * 0x1p-32, Vec(1 - 0x1p-24));
  // The winner is among the smallest u, where a GPU's log(1 - u) has few right digits.
  return -log(select(-log(1 - u), u * (1 + u * (0.5 + u / 3)), u < Vec(0.01)));
}

fn run(index: u32, thread: u32) {
  var row = Row(index * p.width, RULED_OUT, thread);
  for (var i = thread; i < p.width; i += THREADS) { row.maximum = max(row.maximum, largest(load_x(row.start + i))); }
  row.maximum = row_max(row.maximum, thread);

  var cut = 0u;
  if p.top_k > 0 { cut = cut_for(row, f32(p.top_k), true); }
  if p.top_p < 1 { cut = max(cut, cut_for(row, p.top_p * amount_from(row, cut, false), false)); }

  for (var i = thread; i < p.width; i += THREADS) {
    let logits = load_x(row.start + i);
    let noisy = scaled(row, logits) + gumbel(hash_each(hash_each(elements(i)) + keys[index]));
    // An infinity or a NaN is passed on, for argmax to report.
    let is_finite = (bitcast<Index>(logits) & Index(0x7f800000)) != Index(0x7f800000);
    store_y(row.start + i, select(logits, select(Vec(RULED_OUT), noisy, rank_of(logits) >= Index(cut)), is_finite));
  }
}
