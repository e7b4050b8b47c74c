// y (+)= scale · dropout(x) + other. With different storage types it is also the cast.

#include "common/elementwise"
#include "common/dropout"

@bind var<storage> x: array<{{vec(x)}}>;
#if other
@bind var<storage> other: array<{{vec(other)}}>;
#end
@bind var<storage, read_write> y: array<{{vec(y)}}>;
@param scale: f32;
@param accumulate: u32;
@param first: u32;

fn apply(i: u32) {
  var value = p.scale * Vec(x[i]);
  if p.dropout_threshold != 0u { value *= keep(elements(p.first + i)); }
#if other
  value += Vec(other[i]);
#end
  if p.accumulate != 0u { value += Vec(y[i]); }
  y[i] = {{vec(y)}}(value);
}
