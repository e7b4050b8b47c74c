// The column of each row's largest value; of equal values, the first. A workgroup takes a row.
// With `ranges`, a row chooses only among its own range of `candidates`.

#include "common/rowwise"

@tensor x;
#if ranges
@bind var<storage> ranges: array<vec2u>;
@bind var<storage> candidates: array<u32>;
fn range_of(row: u32) -> vec2u { return ranges[row]; }
fn column_at(i: u32) -> u32 { return candidates[i]; }
#else
fn range_of(row: u32) -> vec2u { return vec2(0u, p.width); }
fn column_at(i: u32) -> u32 { return i; }
#end
// NOT_FINITE for a row with an infinity or a NaN.
@bind var<storage, read_write> y: array<u32>;

const NOT_FINITE = 0xffffffffu;

fn run(row: u32, thread: u32) {
  let range = range_of(row);
  var best = -3.4e38;
  // Negated, so that a maximum finds the first. f32 holds every column up to 2²⁴ exactly.
  var best_column = -3.4e38;
  var broken = false;
  for (var i = range.x + thread; i < range.y; i += THREADS) {
    let column = column_at(i);
    let value = load_x(row * p.width + column);
    broken |= (bitcast<u32>(value) & 0x7f800000u) == 0x7f800000u;
    best_column = select(best_column, -f32(column), value > best || (value == best && -f32(column) > best_column));
    best = max(best, value);
  }
  let winner = row_max(select(-3.4e38, best_column, best == row_max(best, thread)), thread);
  let any_broken = row_max(f32(broken), thread) > 0.0;
  if thread == 0u { y[row] = select(u32(-winner), NOT_FINITE, any_broken); }
}
