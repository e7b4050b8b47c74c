// Attention for one new token per sequence, over the keys and values in the cache. A workgroup takes one head of one
// token. Its invocations share out the keys, each with an online softmax of its own, and merge those at the end.

#let HEAD_LANES = 1
#include "common/rowwise"
#include "attention/piece"

@bind var<storage> qkv: array<{{vec(qkv)}}>;
{{loader('qkv', 3)}}
@bind var<storage> places: array<vec2u>;
#if paths
@bind var<storage> paths: array<u32>;
#end
@bind var<storage> cache: array<{{vec(cache)}}>;
{{loader('cache', 2)}}
@bind var<storage, read_write> y: array<{{vec(y)}}>;
{{storer('y', 1, y)}}

fn run(group: u32, thread: u32) {
  let token = group / p.heads;
  let head = group % p.heads;
  let q = load_qkv(token, QUERY, head, thread);
  var running = Running(MASKED, 0.0, Piece());
  for (var at = places[token].x + thread; at <= places[token].y; at += {{THREADS}}u) {
    let row = {{paths ? 'paths[at]' : 'at'}};
    running = absorb(running, SCALE * head_dot(q, load_cache(row, 0u, head, thread)), 1.0, load_cache(row, 1u, head, thread));
  }
  let fade = exp(running.peak - row_max(running.peak, thread));
  let mine = scaled(fade / row_sum(fade * running.sum, thread), running.mixed);
#let merged = (value) => (VEC === 4 ? `Vec(${[...'xyzw'].map((axis) => `row_sum(${value}.${axis}, thread)`)})` : `row_sum(${value}, thread)`)
  let mixed = {{pieces((d) => merged(`mine[${d}]`))}};
  if thread == 0u { store_y(token, 0u, head, thread, mixed); }
}
