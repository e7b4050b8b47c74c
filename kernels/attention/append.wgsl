// Copies each token's keys and values into its slot of the KV cache. A workgroup takes a token.

#include "common/rowwise"

@tensor qkv;
@bind var<storage> slots: array<u32>;
@tensor(read_write) cache;

fn run(token: u32, thread: u32) {
  for (var i = thread; i < 2 * p.width; i += THREADS) {
    store_cache(2 * slots[token] * p.width + i, load_qkv((3 * token + 1) * p.width + i));
  }
}
