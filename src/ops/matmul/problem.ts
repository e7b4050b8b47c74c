// A matmul that fits the adapter's bindings, as the variants take it.

import type { Tensor } from '../../autograd/tensor';
import { ceilDiv } from '../../numbers';
import type { Target } from '../columns';
import type { Activation } from '../gelu';
import { launch, type Span } from '../launch';

/** A matrix as it is stored. `kMajor` says that k runs along its rows, as in A of A·B and in both of A·Bᵀ. */
export interface Operand {
  matrix: Tensor;
  kMajor: boolean;
}

/** The part of an operand that one dispatch reads: whole stored rows, and a span of their columns. */
export interface Window extends Operand {
  /** If the operand is prepacked, the copies that variants have made of it. */
  packs?: Map<string, { dispose(): void }>;
  columns: Span;
}

/** Where the sums of an operand's stored columns go. */
export interface ColumnSums extends Target {
  operand: 'a' | 'b';
}

export interface Problem {
  m: number;
  n: number;
  k: number;
  a: Window;
  b: Window;
  /** What kernels/matmul/epilogue.wgsl needs. */
  output: {
    settings: { VEC: number; ACTIVATION: Activation | undefined };
    tensors: Partial<Record<'bias' | 'residual' | 'preactivation' | 'slope_at' | 'c', Tensor>>;
    params: { m: number; n: number; c_stride: number; c_start: number; accumulate: boolean };
  };
  /** Only for a variant that `sumsColumns`. */
  dbias?: ColumnSums;
}

/** A long K is summed in runs. Added one by one, a vocabulary's many tiny terms would round away. */
export const runLength = (k: number): number => (k > 4096 ? 512 : Number.POSITIVE_INFINITY);

/** A `Window` of kernels/matmul/operands.wgsl. */
export const layoutOf = ({ matrix, columns }: Window): number[] => [
  matrix.shape[0],
  columns.count,
  matrix.width,
  columns.first,
];

export function costOf({ m, n, k, a, b }: Problem) {
  return { shape: [m, n, k], flops: 2 * m * n * k, bytes: a.matrix.bytes + b.matrix.bytes + 4 * m * n };
}

/** Adds up `partial`, which is [slices of K, m, n or more], and runs the epilogue. */
export function reduceSplitK(partial: Tensor, { m, n, output }: Problem): void {
  const { threads } = partial.device.kernels;
  launch(partial.device, 'matmul/split-k-reduce', ceilDiv((m * n) / output.settings.VEC, threads), {
    settings: { THREADS: threads, ...output.settings },
    tensors: { partial, ...output.tensors },
    params: { slices: partial.shape[0], stride: partial.width, ...output.params },
    flops: partial.size,
  });
}
