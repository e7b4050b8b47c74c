// Copies each token's keys and values into its slot of the KV cache, once for each GROUP of heads that share them. A workgroup
// takes a token.

#include "common/rowwise"

@tensor qkv;
@bind var<storage> slots: array<u32>;
@tensor(read_write) cache;

const HEAD = HEAD_SIZE / VEC;

fn run(token: u32, thread: u32) {
  for (var i = thread; i < 2 * p.width; i += THREADS) {
    store_cache(2 * slots[token] * p.width + i, load_qkv((3 * token + 1) * GROUP * p.width + i / HEAD * GROUP * HEAD + i % HEAD));
  }
}
