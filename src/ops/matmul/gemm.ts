// Launches a matrix product on the device's variant. No shape checks and no tape: those are in ../matmul.ts.

import type { Tensor } from '../../autograd/tensor';
import { type MatmulChoice, matmulClass, portableVariant, type Tile } from '../../gpu/choice';
import type { Device, Precision } from '../../gpu/device';
import { combineInto } from '../combine';
import { type Activation, geluInto } from '../gelu';
import { assertApart, assertBindable, rowsOf, type Span, spansOf, vectorFor } from '../launch';
import { packsOf } from './prepack';
import { NO_EPILOGUE, type Operand, type Window } from './problem';
import { matmulVariant } from './variant';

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
  return {
    matrix: rows.count === matrix.shape[0] ? matrix : matrix.rows(rows.first, rows.count),
    alongK,
    columns,
    packs: packsOf(matrix),
  };
}

/** `precision` is f16 if either operand is. */
export function choiceFor({ kernels }: Device, form: string, precision: Precision, m: number, n: number): MatmulChoice {
  const choice = kernels.products[matmulClass(form, precision, m, n)] ?? kernels;
  return precision === 'f32' && matmulVariant(choice.matmul).tensorCores
    ? { ...choice, matmul: portableVariant() }
    : choice;
}

/** A CPU driver's variants copy their operands first, and so would accept what the one dispatch of a GPU's cannot. */
function assertOperand(c: Tensor, name: string, operand: Tensor): void {
  assertBindable('matmul', c.device, name, operand);
  assertApart('matmul', 'c', c, name, operand, false);
}

export function gemm(c: Tensor, a: Operand, b: Operand, epilogue: Epilogue = {}): Tensor {
  const { device } = c;
  const { bias, activation, before, residual } = epilogue;
  assertOperand(c, 'a', a.matrix);
  assertOperand(c, 'b', b.matrix);
  const form = (a.alongK ? 'n' : 't') + (b.alongK ? 't' : 'n');
  const precision = a.matrix.dtype === 'f16' || b.matrix.dtype === 'f16' ? 'f16' : 'f32';
  const choice = choiceFor(device, form, precision, c.shape[0], c.width);
  const variant = matmulVariant(choice.matmul);
  const { longest } = variant;
  // Each tensor can only be cut along the axis that its stored rows follow.
  const stored = (alongK: boolean, ...operands: Operand[]) =>
    operands.filter((x) => x.alongK === alongK).map((x) => x.matrix);
  const depth = a.matrix.shape[a.alongK ? 1 : 0];
  const kSpans = spansOf(device, depth, stored(false, a, b), variant.longestK?.(depth, c.dtype) ?? longest);
  if (activation && (kSpans.length > 1 || variant.leavesActivation?.(c.dtype))) {
    // No dispatch sees a whole sum, so the activation has to follow on its own.
    const sums = gemm(before ?? c.like(), a, b, { bias });
    if (!residual && !epilogue.accumulate) return geluInto(c, sums, activation);
    return combineInto(c, geluInto(c.like(), sums, activation), { other: residual }, epilogue.accumulate);
  }

  for (const rows of spansOf(device, c.shape[0], [c, before, residual, ...stored(true, a)], longest)) {
    for (const columns of spansOf(device, c.width, stored(true, b), longest)) {
      for (const inner of kSpans) {
        const [m, n, k] = [rows.count, columns.count, inner.count];
        const tensors = inner.first
          ? rowsOf({ c, ...NO_EPILOGUE }, rows)
          : { bias, ...rowsOf({ residual, before, c }, rows) };
        const accumulate = Boolean(epilogue.accumulate) || inner.first > 0;
        const output = {
          settings: { VEC: vectorFor(c.width), ACTIVATION: activation },
          tensors,
          params: { m, n, c_stride: c.width, c_start: columns.first, accumulate },
        };
        const problem = { m, n, k, a: windowOf(a, rows, inner), b: windowOf(b, columns, inner), output };
        variant.launch(problem, choice.tiles[choice.matmul] as Tile, choice);
      }
    }
  }
  return c;
}
