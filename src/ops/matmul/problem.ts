// A matrix product that fits the adapter's bindings, as the variants take it.

import type { Tensor } from '../../autograd/tensor';
import type { Params } from '../../gpu/stream';
import { ceilDiv } from '../../numbers';
import { type Launch, launch, type Span } from '../launch';

/** A matrix as it is stored. `alongK` says that k runs along its rows, as in A of A·B and in both of A·Bᵀ. */
export interface Operand {
  matrix: Tensor;
  alongK: boolean;
}

/** The part of an operand that one dispatch reads: whole stored rows, and a span of their columns. */
export interface Window extends Operand {
  /** If the operand is prepacked, the copies that variants have made of it. */
  packs?: Map<string, { dispose(): void }>;
  columns: Span;
}

export interface Problem {
  m: number;
  n: number;
  k: number;
  a: Window;
  b: Window;
  /** What kernels/matmul/epilogue.wgsl needs. */
  output: Required<Pick<Launch, 'settings' | 'tensors' | 'params'>>;
}

export const NO_EPILOGUE = { bias: undefined, residual: undefined, before: undefined };

/** A long K is summed in runs. Added one by one, a vocabulary's many tiny terms would round away. */
export const runLength = (k: number): number => (k > 4096 ? 512 : Number.POSITIVE_INFINITY);

/** The parameters of kernels/matmul/operands.wgsl. */
export function operandParams(name: 'a' | 'b', { matrix, columns: { first, count } }: Window): Params {
  const [lines, stride] = matrix.shape;
  return name === 'a'
    ? { a_lines: lines, a_stride: stride, a_start: first, a_columns: count }
    : { b_lines: lines, b_stride: stride, b_start: first, b_columns: count };
}

export function costOf({ m, n, k, a, b }: Problem) {
  return { shape: [m, n, k], flops: 2 * m * n * k, bytes: a.matrix.bytes + b.matrix.bytes + 4 * m * n };
}

/** Adds up `partial`, which is [slices of K, m, n or more], and runs the epilogue. */
export function join(partial: Tensor, { m, n, output }: Problem): void {
  const { threads } = partial.device.kernels;
  launch(partial.device, 'matmul/join', ceilDiv((m * n) / Number(output.settings.VEC), threads), {
    settings: { THREADS: threads, ...output.settings },
    tensors: { partial, ...output.tensors },
    params: { slices: partial.shape[0], stride: partial.width, ...output.params },
    flops: partial.size,
  });
}
