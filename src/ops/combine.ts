// The ops that are one scaled, masked copy: dropout, cast, and adding to a gradient.

import { check, FRACTION, FUNCTION, INDEX, optional, rule } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { DTYPE, type DType, FLOATS, TENSOR, type Tensor } from '../autograd/tensor';
import type { Params } from '../gpu/params';
import { launchElements } from './launch';

/** One use of dropout. The same key gives the same mask. */
export interface Dropout {
  rate: number;
  key: number;
}

export const DROPOUT = optional(
  rule(
    '{ rate, key }, with a rate below 1, as from random.dropout(rate)',
    (value: Dropout) => FRACTION.holds(value?.rate as never) && INDEX.holds(value.key as never),
  ),
);

/** The parameters of kernels/common/dropout.wgsl. */
export function dropoutParams({ rate, key }: Dropout = { rate: 0, key: 0 }): Params {
  return { dropout_key: key >>> 0, dropout_threshold: Math.floor(rate * 2 ** 32), dropout_scale: 1 / (1 - rate) };
}

interface Combination {
  scale?: number;
  dropout?: Dropout;
  other?: Tensor;
}

/** y (+)= scale · dropout(x) + other, off the tape. */
export function combineInto(
  y: Tensor,
  x: Tensor,
  { scale = 1, dropout, other }: Combination = {},
  accumulate = false,
): Tensor {
  launchElements(
    'elementwise/combine',
    { x, other, y },
    { params: { scale, accumulate, ...dropoutParams(dropout) }, flops: 2 * x.size },
  );
  return y;
}

/** For use in a gradient: adds `change`, scaled and masked, to the gradient of `input`. */
export function addGradient(input: Tensor | undefined, change: Tensor, combination?: Combination): void {
  if (!input?.requiresGrad) return;
  const { grad, accumulate } = gradientOf(input);
  combineInto(grad, change, combination, accumulate);
}

/** For use in a gradient whose kernel can only overwrite its target. */
export function writeGradient(input: Tensor, write: (target: Tensor) => void): void {
  check('writeGradient', 'the writer', write, FUNCTION);
  const { grad, accumulate } = gradientOf(input);
  const target = accumulate ? grad.like() : grad;
  write(target);
  if (accumulate) combineInto(grad, target, {}, true);
}

function combine(y: Tensor, x: Tensor, { other, ...combination }: Combination = {}): Tensor {
  return record(combineInto(y, x, { other, ...combination }), [x, other], (dy) => {
    addGradient(x, dy, combination);
    addGradient(other, dy);
  });
}

/** a + dropout(b), for tensors of one shape, in a's type. */
export const addDropout = (a: Tensor, b: Tensor, dropout: Dropout): Tensor =>
  combine(a.like(), b, { dropout, other: a });

export function dropout(x: Tensor, drawn: Dropout | undefined): Tensor {
  check('dropout', 'x', x, FLOATS);
  check('dropout', 'the dropout', drawn, DROPOUT);
  return drawn?.rate ? combine(x.like(), x, { dropout: drawn }) : x;
}

export function cast(x: Tensor, dtype: DType): Tensor {
  check('cast', 'x', x, TENSOR);
  check('cast', 'the type', dtype, DTYPE);
  if (x.dtype === dtype) return x;
  // Whole numbers have no gradient.
  return dtype === 'u32' ? combineInto(x.like(x.shape, dtype), x) : combine(x.like(x.shape, dtype), x);
}
