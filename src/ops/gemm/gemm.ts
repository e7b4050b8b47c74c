// Launches a matrix product on the device's variant. No shape checks and no tape: those are in ../matmul.ts.

import type { Tensor } from '../../autograd/tensor';
import type { MatmulVariant } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import { combineInto } from '../combine';
import { type Activation, geluInto } from '../gelu';
import { rowsOf, type Span, spansOf, vectorFor } from '../launch';
import { NO_EPILOGUE, type Operand, runLength, type Window } from './piece';
import { onRegisters } from './registers';
import { onWorkgroups } from './workgroups';

/** c (+)= activation(a·b + bias) + residual. `before` gets the activation's input. */
export interface Epilogue {
  bias?: Tensor;
  activation?: Activation;
  before?: Tensor;
  residual?: Tensor;
  accumulate?: boolean;
}

function windowOf({ matrix, alongK }: Operand, outer: Span, inner: Span): Window {
  const [rows, columns] = alongK ? [outer, inner] : [inner, outer];
  return { matrix: matrix.rows(rows.first, rows.count), alongK, columns, panels: matrix.panels };
}

export function variantFor({ kernels }: Device, ...operands: Tensor[]): MatmulVariant {
  return kernels.matmul === 'tensor' && operands.every(({ dtype }) => dtype === 'f32') ? 'tiled' : kernels.matmul;
}

export function gemm(c: Tensor, a: Operand, b: Operand, epilogue: Epilogue = {}): Tensor {
  const { device } = c;
  const { bias, activation, before, residual } = epilogue;
  const variant = variantFor(device, a.matrix, b.matrix);
  const { register } = device.kernels.tiles;
  // Each tensor can only be cut along the axis that its stored rows follow.
  const stored = (alongK: boolean, ...operands: Operand[]) =>
    operands.filter((x) => x.alongK === alongK).map((x) => x.matrix);
  const depth = a.matrix.shape[a.alongK ? 1 : 0];
  // The other variants sum in runs by splitting K.
  const run = variant === 'register' && c.dtype === 'f32' ? runLength(depth) : undefined;
  const kSpans = spansOf(device, depth, stored(false, a, b), run);
  if (kSpans.length > 1 && activation) {
    // No dispatch sees a whole sum, so the activation has to follow on its own.
    const sums = gemm(before ?? c.like(), a, b, { bias });
    return combineInto(c, geluInto(c.like(), sums, activation), { other: residual }, epilogue.accumulate);
  }

  for (const rows of spansOf(device, c.shape[0], [c, before, residual, ...stored(true, a)])) {
    for (const columns of spansOf(device, c.width, stored(true, b))) {
      for (const inner of kSpans) {
        const [m, n, k] = [rows.count, columns.count, inner.count];
        const tensors = inner.first
          ? { ...NO_EPILOGUE, ...rowsOf({ c }, rows) }
          : { bias, ...rowsOf({ residual, before, c }, rows) };
        const accumulate = Boolean(epilogue.accumulate) || inner.first > 0;
        const output = {
          settings: { VEC: vectorFor(c.width), ACTIVATION: activation },
          tensors,
          params: { m, n, c_stride: c.width, c_start: columns.first, accumulate },
        };
        const piece = { m, n, k, a: windowOf(a, rows, inner), b: windowOf(b, columns, inner), output };
        if (variant === 'register' && register) onRegisters(device, register, piece);
        else onWorkgroups(device, variant, piece);
      }
    }
  }
  return c;
}
