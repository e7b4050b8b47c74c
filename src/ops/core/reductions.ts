// The reductions, as a table, and what is made of them.

import { BOOLEAN, check, checkOptions } from '../../arguments';
import { gradientOf, record } from '../../autograd/tape';
import type { Tensor } from '../../autograd/tensor';
import { product } from '../../numbers';
import { cast } from '../combine';
import { axisOf, OPERAND } from './axes';
import { exp, log, sub } from './elementwise';
import { fold } from './fold';
import { detach } from './movement';
import { map, whole } from './strided';

interface Reduction {
  /** A WGSL expression in two partial results, a and b. */
  combine: string;
  /** Whether the result is divided by the number of elements. */
  averages?: boolean;
  /** An expression in an element a and the result y: 1 for those that share the result's gradient. By default each gets it all. */
  shares?: string;
}

/** With no axis, the op reduces every one. */
function reduction(name: string, { combine, averages, shares }: Reduction) {
  return (x: Tensor, axis?: number, options: { keepDims?: boolean } = {}): Tensor => {
    check(name, 'x', x, OPERAND);
    checkOptions(name, options, { keepDims: BOOLEAN });
    const { shape } = x;
    const first = axis === undefined ? 0 : axisOf(name, x, axis);
    const axes: [number, number] = [first, axis === undefined ? shape.length : first + 1];
    const scale = averages ? 1 / product(shape.slice(...axes)) : 1;
    const kept = fold(x, axes, combine, scale);
    const y = options.keepDims ? kept : kept.view(shape.toSpliced(first, axes[1] - first));
    return record(y, [x], (dy) => {
      const { grad, accumulate } = gradientOf(x);
      const operands = { dy: whole(dy.view(kept.shape), shape), b: scale, out: whole(grad.view(shape)) };
      if (!shares) return void map(shape, 'dy * b', operands, accumulate);
      const a = whole(map(shape, shares, { a: whole(x), y: whole(kept, shape), out: whole(x.like(shape, 'f32')) }));
      map(shape, 'dy * a / c', { ...operands, a, c: whole(fold(a.tensor, axes, 'a + b'), shape) }, accumulate);
    });
  };
}

export const sum = reduction('sum', { combine: 'a + b' });
export const mean = reduction('mean', { combine: 'a + b', averages: true });
/** Ties share the gradient evenly, as in PyTorch's `amax`. */
export const max = reduction('max', { combine: 'max(a, b)', shares: 'Vec(a == y)' });

export function logSoftmax(x: Tensor, axis = -1): Tensor {
  check('logSoftmax', 'x', x, OPERAND);
  const wide = cast(x, 'f32');
  // Shifting changes neither the result nor its gradient, and keeps exp from overflowing.
  const shifted = sub(wide, max(detach(wide), axis, { keepDims: true }));
  return cast(sub(shifted, log(sum(exp(shifted), axis, { keepDims: true }))), x.dtype);
}
