// Lays a matrix out for register.wgsl: each layer of the texture is a strip of 64 columns, so a tile's data lie together.
// This kernel is for the matrices that a plain copy cannot take. A workgroup takes a stored line.

#include "matmul/operands"
#include "common/entry"

@bind var strips: texture_storage_2d_array<rgba32float, write>;

fn run(line: u32, thread: u32) {
  for (var quad = thread; 4u * quad < window_of(A).columns; quad += THREADS) {
    textureStore(strips, vec2u(quad % 16u, line), quad / 16u, quad_at(A, line, 4u * quad));
  }
}
