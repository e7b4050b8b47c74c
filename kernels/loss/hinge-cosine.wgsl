// CORT's comparative loss. A row of x is a pair of vectors u and v, at distance d = 1 - cos(u, v). Its term is
// weight · d if the pair should agree, and weight · max(0, 1 - d) if it should not. Given the upstream gradient, this
// writes the gradient instead. A workgroup takes a pair, and `width` is the length of one vector.

#include "common/rowwise"

@tensor x;
@bind var<storage> agree: array<u32>;
#if upstream
@bind var<storage> upstream: array<f32>;
@tensor(read_write) y;
#else
@bind var<storage, read_write> y: array<f32>;
#end
@param weight: f32;

fn run(pair: u32, thread: u32) {
  let base = 2u * pair * p.width;
  var sums = vec3f();
  for (var at = base + thread; at < base + p.width; at += THREADS) {
    let u = load_x(at);
    let v = load_x(at + p.width);
    sums += vec3(total(u * u), total(v * v), total(u * v));
  }
  // As in PyTorch, a norm is at least 1e-8.
  let u_scale = inverseSqrt(max(row_sum(sums.x, thread), 1e-16));
  let v_scale = inverseSqrt(max(row_sum(sums.y, thread), 1e-16));
  let cosine = row_sum(sums.z, thread) * u_scale * v_scale;
  let agrees = agree[pair] != 0u;
#if upstream
  let slope = upstream[0] * p.weight * select(f32(cosine > 0.0), -1.0, agrees);
  for (var at = base + thread; at < base + p.width; at += THREADS) {
    let u = load_x(at) * u_scale;
    let v = load_x(at + p.width) * v_scale;
    store_y(at, slope * u_scale * (v - cosine * u));
    store_y(at + p.width, slope * v_scale * (u - cosine * v));
  }
#else
  if thread == 0u { y[pair] = p.weight * select(max(cosine, 0.0), 1.0 - cosine, agrees); }
#end
}
