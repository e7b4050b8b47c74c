// Lays a matrix out for register.wgsl: each layer of the texture is a strip of 64 columns, so a tile's data lie together.
// This kernel is for the matrices that a plain copy cannot take. A workgroup takes a stored line.

#let STAGE = 'f32'
#let OPERANDS = [['a', a, A_VEC]]
#include "matmul/operands"
#include "common/entry"

@bind var strips: texture_storage_2d_array<rgba32float, write>;

fn run(line: u32, thread: u32) {
  for (var quad = thread; 4u * quad < p.a_columns; quad += {{THREADS}}u) {
    textureStore(strips, vec2u(quad % 16u, line), quad / 16u, a_quad(line, 4u * quad));
  }
}
