// The ops that are one scaled, masked copy: add, scale, dropout, cast and reshape.

import { gradientOf, record } from '../autograd/tape';
import { type DType, formatShape, type Shape, type Tensor } from '../autograd/tensor';
import { product } from '../numbers';
import { assertShapes, launchElements, type Params, sameShape } from './launch';

/** One use of dropout. The same key gives the same mask. */
export interface Dropout {
  rate: number;
  key: number;
}

/** The parameters of kernels/common/dropout.wgsl. */
export function dropoutParams({ rate, key }: Dropout = { rate: 0, key: 0 }): Params {
  if (!(rate >= 0 && rate < 1)) throw new RangeError(`dropout: the rate must be in [0, 1), but is ${rate}`);
  return { dropout_key: key, dropout_threshold: Math.floor(rate * 2 ** 32), dropout_scale: 1 / (1 - rate) };
}

interface Combination {
  scale?: number;
  mask?: Dropout;
  other?: Tensor;
}

/** y (+)= scale · dropout(x) + other, off the tape. */
export function combineInto(
  y: Tensor,
  x: Tensor,
  { scale = 1, mask, other }: Combination = {},
  accumulate = false,
): Tensor {
  launchElements(
    'elementwise/combine',
    { x, other, y },
    { params: { scale, accumulate, ...dropoutParams(mask) }, flops: 2 * x.size },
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

/** a + dropout(b), in a's type. */
export function add(a: Tensor, b: Tensor, mask?: Dropout): Tensor {
  assertShapes('add', sameShape(a.shape, b.shape), 'the shapes must be equal', { a, b });
  return combine(a.like(), b, { mask, other: a });
}

export const scale = (x: Tensor, factor: number): Tensor => combine(x.like(), x, { scale: factor });

export const dropout = (x: Tensor, mask: Dropout | undefined): Tensor =>
  mask?.rate ? combine(x.like(), x, { mask }) : x;

export const cast = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : combine(x.like(x.shape, dtype), x));

/** Shares x's memory. */
export function reshape(x: Tensor, shape: Shape): Tensor {
  assertShapes('reshape', product(shape) === x.size, `${formatShape(shape)} must have as many elements as x`, { x });
  return record(x.view(shape), [x], (dy) => addGradient(x, dy));
}
