// The ops that only move values about.

import { check, listOf, optional, rule } from '../../arguments';
import { gradientOf, record } from '../../autograd/tape';
import { formatShape, type Shape, TENSOR, type Tensor } from '../../autograd/tensor';
import { offsetsOf, product } from '../../numbers';
import { assertShapes, sameShape } from '../launch';
import { axisOf, OPERAND } from './axes';
import { map, type Strided, stridesOf, whole } from './strided';

const INTEGER = rule('a whole number', Number.isInteger);

/** Adds `change`, which has x's shape, to x's gradient. */
export function copyGradient(x: Tensor, change: Strided): void {
  if (!x.requiresGrad) return;
  const { grad, accumulate } = gradientOf(x);
  map(x.shape, 'a', { a: change, out: whole(grad.view(x.shape)) }, accumulate);
}

/** Shares x's memory. One length may be -1, which stands for whatever is left. */
export function reshape(x: Tensor, shape: Shape): Tensor {
  check('reshape', 'x', x, TENSOR);
  check('reshape', 'the shape', shape, listOf(INTEGER));
  const filled = shape.includes(-1) ? shape.with(shape.indexOf(-1), -x.size / product(shape)) : shape;
  const fits = product(filled) === x.size && filled.every((length) => Number.isInteger(length) && length > 0);
  assertShapes('reshape', fits, `${formatShape(shape)} must have as many elements as x`, { x });
  return record(x.view(filled), [x], (dy) => copyGradient(x, whole(dy.view(x.shape))));
}

/** Shares x's memory, but not its gradient. */
export function detach(x: Tensor): Tensor {
  check('detach', 'x', x, TENSOR);
  return Object.assign(x.view(x.shape), { base: undefined });
}

/** Copies the part of x that the strides reach into a tensor of `shape`. */
function gather(x: Tensor, shape: Shape, part: Omit<Strided, 'tensor'>): Tensor {
  const y = map(shape, 'a', { a: { tensor: x, ...part }, out: whole(x.like(shape)) });
  return record(y, [x], (dy) => {
    const { grad, accumulate } = gradientOf(x);
    if (!accumulate && y.size < x.size) grad.clear();
    map(shape, 'a', { a: whole(dy), out: { tensor: grad, ...part } }, accumulate);
  });
}

export function transpose(x: Tensor, axis0: number, axis1: number): Tensor {
  check('transpose', 'x', x, OPERAND);
  const [i, j] = [axis0, axis1].map((axis) => axisOf('transpose', x, axis));
  const swapped = (values: readonly number[]) => values.with(i, values[j]).with(j, values[i]);
  return gather(x, swapped(x.shape), { strides: swapped(stridesOf(x.shape)), start: 0 });
}

/** As an array's `slice` does, it counts a negative index from the end, and stops at the end. */
export function slice(x: Tensor, axis: number, start: number, end?: number): Tensor {
  check('slice', 'x', x, OPERAND);
  check('slice', 'the start', start, INTEGER);
  check('slice', 'the end', end, optional(INTEGER));
  const along = axisOf('slice', x, axis);
  const length = x.shape[along];
  const [from, to] = [start, end ?? length].map((index) =>
    index < 0 ? Math.max(length + index, 0) : Math.min(index, length),
  );
  assertShapes('slice', from < to, `from ${start} to ${end ?? 'the end'} of axis ${axis} must not be empty`, { x });
  const strides = stridesOf(x.shape);
  return gather(x, x.shape.with(along, to - from), { strides, start: from * strides[along] });
}

/** The result is f16 only if every tensor is. */
export function concat(tensors: readonly Tensor[], axis = 0): Tensor {
  check('concat', 'the tensors', tensors, listOf(OPERAND));
  check('concat', 'the first tensor', tensors[0], OPERAND);
  const [first] = tensors;
  const along = axisOf('concat', first, axis);
  const agree = tensors.every(
    ({ shape }) =>
      sameShape(shape.toSpliced(along, 1), first.shape.toSpliced(along, 1)) && shape.length === first.shape.length,
  );
  assertShapes('concat', agree, `the shapes may differ only in axis ${axis}`, Object.fromEntries(tensors.entries()));
  const offsets = offsetsOf(tensors.map(({ shape }) => shape[along]));
  const y = first.like(
    first.shape.with(along, offsets[tensors.length]),
    tensors.every(({ dtype }) => dtype === 'f16') ? 'f16' : 'f32',
  );
  const strides = stridesOf(y.shape);
  const partOf = (tensor: Tensor, i: number) => ({ tensor, strides, start: offsets[i] * strides[along] });
  for (const [i, x] of tensors.entries()) map(x.shape, 'a', { a: whole(x), out: partOf(y, i) });
  return record(y, [...tensors], (dy) => {
    for (const [i, x] of tensors.entries()) copyGradient(x, partOf(dy, i));
  });
}
