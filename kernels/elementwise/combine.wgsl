// y (+)= scale · dropout(x) + other. With different storage types it is also the cast.

#include "common/elementwise"
#include "common/dropout"

@tensor x;
@tensor other;
@tensor(read_write) y;
@param scale: f32;
@param accumulate: u32;
@param first: u32;

fn apply(i: u32) {
  var value = p.scale * load_x(i);
  if p.dropout_threshold != 0u { value *= keep(elements(p.first + i)); }
  if has_other { value += load_other(i); }
  if p.accumulate != 0u { value += load_y(i); }
  store_y(i, value);
}
