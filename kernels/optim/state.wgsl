// The optimizer's scalars. They live on the GPU, so that a step never waits for the host.
// src/nn/adamw.ts lists the fields in the same order.

struct State {
  loss_scale: f32,
  // Steps since the loss scale last changed.
  streak: f32,
  // 1 - β^t for each moment.
  correction1: f32,
  correction2: f32,
  // The rest describe the latest step: the gradients' norm, what unscales and clips them, and whether it was skipped.
  norm: f32,
  factor: f32,
  skipped: f32,
}

// Stands for a sum that is not finite, as WGSL lets a compiler assume that infinity and NaN never occur.
const OVERFLOW = 1e30;

fn finite(value: f32) -> bool { return (bitcast<u32>(value) & 0x7fffffffu) < bitcast<u32>(f32(OVERFLOW)); }
