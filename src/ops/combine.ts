// The ops that are one scaled, masked copy: add, scale, dropout, cast and reshape.

import { check, FRACTION, FUNCTION, INDEX, NUMBER, optional, rule } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { DTYPE, type DType, FLOATS, formatShape, SHAPE, type Shape, TENSOR, type Tensor } from '../autograd/tensor';
import { product } from '../numbers';
import { assertShapes, launchElements, type Params, sameShape } from './launch';

/** One use of dropout. The same key gives the same mask. */
export interface Dropout {
  rate: number;
  key: number;
}

export const MASK = optional(
  rule(
    '{ rate, key }, with a rate below 1, as from random.dropout(rate)',
    (mask: Dropout) => FRACTION.holds(mask?.rate as never) && INDEX.holds(mask.key as never),
  ),
);

/** The parameters of kernels/common/dropout.wgsl. */
export function dropoutParams({ rate, key }: Dropout = { rate: 0, key: 0 }): Params {
  return { dropout_key: key >>> 0, dropout_threshold: Math.floor(rate * 2 ** 32), dropout_scale: 1 / (1 - rate) };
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

/** a + dropout(b), in a's type. */
export function add(a: Tensor, b: Tensor, mask?: Dropout): Tensor {
  check('add', 'a', a, FLOATS);
  check('add', 'b', b, FLOATS);
  check('add', 'the dropout', mask, MASK);
  assertShapes('add', sameShape(a.shape, b.shape), 'the shapes must be equal', { a, b });
  return combine(a.like(), b, { mask, other: a });
}

export function scale(x: Tensor, factor: number): Tensor {
  check('scale', 'x', x, FLOATS);
  check('scale', 'the factor', factor, NUMBER);
  return combine(x.like(), x, { scale: factor });
}

export function dropout(x: Tensor, mask: Dropout | undefined): Tensor {
  check('dropout', 'x', x, FLOATS);
  check('dropout', 'the mask', mask, MASK);
  return mask?.rate ? combine(x.like(), x, { mask }) : x;
}

export function cast(x: Tensor, dtype: DType): Tensor {
  check('cast', 'x', x, TENSOR);
  check('cast', 'the type', dtype, DTYPE);
  if (x.dtype === dtype) return x;
  // Whole numbers have no gradient.
  return dtype === 'u32' ? combineInto(x.like(x.shape, dtype), x) : combine(x.like(x.shape, dtype), x);
}

/** Shares x's memory. */
export function reshape(x: Tensor, shape: Shape): Tensor {
  check('reshape', 'x', x, TENSOR);
  check('reshape', 'the shape', shape, SHAPE);
  assertShapes('reshape', product(shape) === x.size, `${formatShape(shape)} must have as many elements as x`, { x });
  return record(x.view(shape), [x], (dy) => addGradient(x, dy));
}
