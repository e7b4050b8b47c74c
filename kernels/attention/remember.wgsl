// Copies each token's keys and values into its place in the cache. A workgroup takes a token.

#include "common/rowwise"

@bind var<storage> qkv: array<{{vec(qkv)}}>;
// For each token: the cache's row for its sequence's first token, and for itself.
@bind var<storage> places: array<vec2u>;
@bind var<storage, read_write> cache: array<{{vec(cache)}}>;

fn run(token: u32, thread: u32) {
  let row = places[token].y;
  for (var i = thread; i < 2u * p.width; i += {{THREADS}}u) {
    cache[2u * row * p.width + i] = qkv[(3u * token + 1u) * p.width + i];
  }
}
