// y = gelu(x), or given the upstream gradient dy, y = dy · gelu'(x).

#include "common/elementwise"
#include "common/gelu"

@bind var<storage> x: array<{{vec(x)}}>;
#if dy
@bind var<storage> dy: array<{{vec(dy)}}>;
#end
@bind var<storage, read_write> y: array<{{vec(y)}}>;

fn apply(i: u32) {
#if dy
  y[i] = {{vec(y)}}(Vec(dy[i]) * gelu_slope(Vec(x[i])));
#else
  y[i] = {{vec(y)}}(gelu(Vec(x[i])));
#end
}
