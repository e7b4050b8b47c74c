// The column of each row's largest value; of equal values, the first. A workgroup takes a row.
// With `ranges`, a row chooses only among its own range of `candidates`.

#include "common/rowwise"

@bind var<storage> x: array<{{x}}>;
#if ranges
@bind var<storage> ranges: array<vec2u>;
@bind var<storage> candidates: array<u32>;
#end
// NOT_FINITE for a row with an infinity or a NaN.
@bind var<storage, read_write> y: array<u32>;

const NOT_FINITE = 0xffffffffu;

fn run(row: u32, thread: u32) {
  let range = {{ranges ? 'ranges[row]' : 'vec2(0u, p.width)'}};
  var best = -3.4e38;
  // Negated, so that a maximum finds the first. f32 holds every column up to 2²⁴ exactly.
  var best_column = -3.4e38;
  var broken = false;
  for (var i = range.x + thread; i < range.y; i += {{THREADS}}u) {
    let column = {{ranges ? 'candidates[i]' : 'i'}};
    let value = f32(x[row * p.width + column]);
    broken |= (bitcast<u32>(value) & 0x7f800000u) == 0x7f800000u;
    best_column = select(best_column, -f32(column), value > best || (value == best && -f32(column) > best_column));
    best = max(best, value);
  }
  let winner = row_max(select(-3.4e38, best_column, best == row_max(best, thread)), thread);
  let any_broken = row_max(f32(broken), thread) > 0.0;
  if thread == 0u { y[row] = select(u32(-winner), NOT_FINITE, any_broken); }
}
