// A matrix product that fits the adapter's bindings, as the variants take it.

import type { Tensor } from '../../autograd/tensor';
import type { Launch, Params, Span } from '../launch';

/** A matrix as it is stored. `alongK` says that k runs along its rows, as in A of A·B and in both of A·Bᵀ. */
export interface Operand {
  matrix: Tensor;
  alongK: boolean;
}

/** The part of an operand that one dispatch reads: whole stored rows, and a span of their columns. */
export interface Window extends Operand, Pick<Tensor, 'panels'> {
  columns: Span;
}

export interface Piece {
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
export function operandParams(name: string, { matrix, columns }: Window): Params {
  return {
    [`${name}_lines`]: matrix.shape[0],
    [`${name}_stride`]: matrix.width,
    [`${name}_start`]: columns.first,
    [`${name}_columns`]: columns.count,
  };
}

export function costOf({ m, n, k, a, b }: Piece) {
  return { shape: [m, n, k], flops: 2 * m * n * k, bytes: a.matrix.bytes + b.matrix.bytes + 4 * m * n };
}
