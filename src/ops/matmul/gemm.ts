// Launches a matmul on the device's variant. No shape checks and no tape: those are in matmul.ts.

import type { Tensor } from '../../autograd/tensor';
import { type MatmulChoice, matmulClass, portableVariant, type Tile, usesTensorCores } from '../../gpu/choice';
import type { Device, Precision } from '../../gpu/device';
import { within } from '../../gpu/profiler';
import { assertApart, assertBindable } from '../bindings';
import { sumColumns } from '../columns';
import { combineInto } from '../combine';
import { type Activation, geluInto } from '../gelu';
import { rowsIn, type Span, spansOf, vectorFor } from '../launch';
import { packsOf } from './prepack';
import type { ColumnSums, Operand, Window } from './problem';
import { matmulVariant } from './variant';

/** c (+)= activation(a·b + bias) + residual. `preactivation` gets the activation's input. */
export interface Epilogue {
  bias?: Tensor;
  activation?: Activation;
  preactivation?: Tensor;
  /** Going backward, the pre-activation. The sum is then multiplied by the activation's slope there. */
  slopeAt?: Tensor;
  residual?: Tensor;
  dbias?: ColumnSums;
  accumulate?: boolean;
}

function windowOf({ matrix, kMajor }: Operand, outer: Span, inner: Span): Window {
  const [rows, columns] = kMajor ? [outer, inner] : [inner, outer];
  return {
    matrix: rowsIn(matrix, rows),
    kMajor,
    columns,
    packs: packsOf(matrix),
  };
}

/** `precision` is f16 if either operand is. */
export function choiceFor({ kernels }: Device, form: string, precision: Precision, m: number, n: number): MatmulChoice {
  let choice: MatmulChoice = kernels;
  // Most devices are untuned, and a class's name takes time to make.
  if (Object.keys(kernels.products).length) choice = kernels.products[matmulClass(form, precision, m, n)] ?? kernels;
  return precision === 'f32' && usesTensorCores(choice)
    ? { matmul: portableVariant(), tiles: choice.tiles, busyGroups: choice.busyGroups }
    : choice;
}

/** A CPU driver's variants copy their operands first, and so would accept what the one dispatch of a GPU's cannot. */
function assertOperand(c: Tensor, name: string, operand: Tensor): void {
  assertBindable('matmul', c.device, name, operand);
  assertApart('matmul', 'c', c, name, operand, false);
}

const formOf = (a: Operand, b: Operand) => (a.kMajor ? (b.kMajor ? 'nt' : 'nn') : b.kMajor ? 'tt' : 'tn');
const depthOf = ({ matrix, kMajor }: Operand) => matrix.shape[kMajor ? 1 : 0];

export function gemm(c: Tensor, a: Operand, b: Operand, epilogue: Epilogue = {}): Tensor {
  if (!c.device.profiler) return multiply(c, a, b, epilogue);
  const op = { name: `matmul.${formOf(a, b)}`, shape: [...c.shape, depthOf(a)] };
  return within(c.device, { op }, () => multiply(c, a, b, epilogue));
}

function multiply(c: Tensor, a: Operand, b: Operand, epilogue: Epilogue): Tensor {
  const { device } = c;
  const { bias, activation, preactivation, slopeAt, residual, dbias } = epilogue;
  assertOperand(c, 'a', a.matrix);
  assertOperand(c, 'b', b.matrix);
  const precision = a.matrix.dtype === 'f16' || b.matrix.dtype === 'f16' ? 'f16' : 'f32';
  const choice = choiceFor(device, formOf(a, b), precision, c.shape[0], c.width);
  const variant = matmulVariant(choice.matmul);
  const { longest } = variant;
  // Each tensor can only be cut along the axis that its stored rows follow.
  const stored = (kMajor: boolean, ...operands: Operand[]) =>
    operands.filter((x) => x.kMajor === kMajor).map((x) => x.matrix);
  const depth = depthOf(a);
  const kSpans = spansOf(device, depth, stored(false, a, b), variant.longestK?.(depth, c.dtype) ?? longest);
  if (activation && (kSpans.length > 1 || variant.leavesActivation?.(c))) {
    // No dispatch sees a whole sum, so the activation has to follow on its own.
    const sums = gemm(preactivation ?? c.like(), a, b, { bias });
    const activate = (y: Tensor) => (slopeAt ? geluInto(y, slopeAt, activation, sums) : geluInto(y, sums, activation));
    if (!residual && !epilogue.accumulate) return activate(c);
    return combineInto(c, activate(c.like()), { other: residual }, epilogue.accumulate);
  }

  const mSpans = spansOf(device, c.shape[0], [c, preactivation, slopeAt, residual, ...stored(true, a)], longest);
  const nSpans = spansOf(device, c.width, stored(true, b), longest);
  const fusesBias = variant.sumsColumns && mSpans.length * nSpans.length * kSpans.length === 1;
  if (dbias && !fusesBias) sumColumns({ a, b }[dbias.operand].matrix, dbias);
  for (const rows of mSpans) {
    for (const columns of nSpans) {
      for (const inner of kSpans) {
        const [m, n, k] = [rows.count, columns.count, inner.count];
        const [first, part] = [inner.first === 0, (value?: Tensor) => value && rowsIn(value, rows)];
        const tensors = first
          ? { bias, residual: part(residual), preactivation: part(preactivation), slope_at: part(slopeAt), c: part(c) }
          : { c: part(c) };
        const accumulate = Boolean(epilogue.accumulate) || inner.first > 0;
        const output = {
          settings: { VEC: vectorFor(c.width), ACTIVATION: activation },
          tensors,
          params: { m, n, c_stride: c.width, c_start: columns.first, accumulate },
        };
        const problem = {
          m,
          n,
          k,
          a: windowOf(a, rows, inner),
          b: windowOf(b, columns, inner),
          output,
          dbias: fusesBias ? dbias : undefined,
        };
        variant.launch(problem, choice.tiles[choice.matmul] as Tile, choice);
      }
    }
  }
  return c;
}
