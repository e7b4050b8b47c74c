// The matmul for a weight's gradient has the upstream gradient as its operand SUMMED, whose column sums are the bias's gradient.
// The grid's first workgroups add those up, which saves a dispatch.

#include "reduce/column-sums"

#if dbias
@bind var<storage, read_write> dbias: array<f32>;
#else
var<private> dbias: array<f32, 1>;
#end
@param accumulate_dbias: u32;
@param bias_groups: u32;

const HAS_DBIAS = {{Boolean(dbias)}};
const COLUMN_LANES = THREADS / BIAS_CHUNKS;

fn summand(row: u32, chunk: u32) -> mat2x4f {
  let column = chunk * CHUNK;
  let count = select(count_from(SUMMED, 0, column), CHUNK, VALUES[SUMMED] == CHUNK);
  return values_of(load_chunk(SUMMED, element_at(SUMMED, row, column), count));
}

fn share(at: u32, value: vec4f) { panels[at] = bitcast<vec4u>(value); }
fn shared_at(at: u32) -> vec4f { return bitcast<vec4f>(panels[at]); }

fn sum_bias_gradient(group: u32, thread: u32) {
  let window = window_of(SUMMED);
  let column = sum_column(group, thread, window.lines, (window.columns + CHUNK - 1) / CHUNK);
  for (var i = 0u; i < CHUNK; i++) {
    let at = column.index * CHUNK + i;
    if !column.mine || at >= window.columns { continue; }
    var sum = column.sums[i / 4][i % 4];
    if p.accumulate_dbias != 0u { sum += dbias[at]; }
    dbias[at] = sum;
  }
}
