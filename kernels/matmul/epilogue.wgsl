// What every variant does with a finished sum: c (+)= activation(sum + bias) + residual. `preactivation` keeps the activation's
// input. Going backward, that comes in as `slope_at`, and the sum is multiplied by the activation's slope there instead.
//
// The output is a window of m rows and n columns, from column `c_start` of rows `c_stride` long.

#include "common/vector"
#include "common/gelu"

@tensor bias;
@tensor residual;
@tensor slope_at;
@tensor(read_write) preactivation;
@tensor(read_write) c;
@param m: u32;
@param n: u32;
@param c_stride: u32;
@param c_start: u32;
@param accumulate: u32;

const ACTIVATES = {{Boolean(ACTIVATION)}};
const C_IS_HALF = {{c === 'f16'}};

// What is read for one vector of sums, and for four neighbouring sums. A load cannot overtake a store, so a kernel that reads
// all its terms first waits for memory only once.
struct Term { bias: Vec, slope_at: Vec, addend: Vec }
alias Terms = array<Term, 4 / VEC>;

fn output_at(row: u32, column: u32) -> u32 { return (row * p.c_stride + p.c_start + column) / VEC; }

fn term_at(row: u32, column: u32) -> Term {
  let at = output_at(row, column);
  var addend = load_residual(at);
  if p.accumulate != 0u {
    if has_residual { addend += load_c(at); } else { addend = load_c(at); }
  }
  return Term(load_bias(output_at(0, column)), load_slope_at(at), addend);
}

fn finish_vector(row: u32, column: u32, sum: Vec, term: Term) {
  let at = output_at(row, column);
  var value = sum;
  if has_bias { value += term.bias; }
  store_preactivation(at, value);
  if has_slope_at { value *= gelu_slope(term.slope_at); } else if ACTIVATES { value = gelu(value); }
  value += term.addend;
  if C_IS_HALF { value = nearest_half(value); }
  store_c(at, value);
}

// `column` is a multiple of 4, here and below.
fn terms_at(row: u32, column: u32) -> Terms {
  var terms: Terms;
  for (var i = 0u; i < 4 / VEC; i++) { terms[i] = term_at(min(row, p.m - 1), min(column + i, p.n - VEC)); }
  return terms;
}

// Under split-K, each slice has m rows of its own.
fn finish(slice: u32, row: u32, column: u32, sums: vec4f, terms: Terms) {
  for (var i = 0u; i < 4 / VEC; i++) {
    if row < p.m && column + i < p.n { finish_vector(slice * p.m + row, column + i, part_of(sums, i), terms[i]); }
  }
}
