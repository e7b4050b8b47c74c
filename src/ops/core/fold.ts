// Launches kernels/core/reduce.wgsl, in as many passes as a long axis needs. Nothing here is on the tape.

import { noGrad } from '../../autograd/tape';
import type { DType, Shape, Tensor } from '../../autograd/tensor';
import { ceilDiv, product, roundUp } from '../../numbers';
import { launchRange } from '../launch';
import { concat, slice } from './movement';
import { map, whole } from './strided';

/** An invocation takes a whole axis up to the first length. A longer one shrinks by the second in each pass. */
const [SHORT, RUN] = [32, 16];

/** x is [outer, length, inner], and the result [outer, 1, inner]. */
function foldMiddle(x: Tensor, COMBINE: string, scale: number, dtype: DType): Tensor {
  const { device, shape } = x;
  const [outer, length, inner] = shape;
  if (x.bytes > device.bindingLimit) {
    const axis = shape.indexOf(Math.max(...shape));
    const half = shape[axis] >> 1;
    const parts = [slice(x, axis, 0, half), slice(x, axis, half)].map((part) => foldMiddle(part, COMBINE, 1, 'f32'));
    const [a, b] = axis === 1 ? parts.map((part) => whole(part)) : [whole(concat(parts, axis))];
    const out = whole(x.like([outer, 1, inner], dtype));
    return map(out.tensor.shape, `c * (${b ? COMBINE : 'a'})`, { a, b, c: scale, out });
  }
  if (x.offset % device.alignment) return foldMiddle(slice(x, 0, 0), COMBINE, scale, dtype);

  // Rounding up to 4 partial results lets a row be read in vectors.
  const parts = length <= SHORT ? 1 : roundUp(ceilDiv(length, RUN), 4);
  const VEC = (length * inner) % 4 === 0 && (parts * inner) % 4 === 0 ? 4 : 1;
  const y = x.like([outer, parts, inner], parts > 1 ? 'f32' : dtype);
  const params = { length: (length * inner) / VEC, width: (parts * inner) / VEC, scale: parts > 1 ? 1 : scale };
  launchRange(device, 'core/reduce', y.size / VEC, VEC, {
    settings: { COMBINE },
    tensors: { x, y },
    params,
    flops: x.size,
  });
  return parts > 1 ? foldMiddle(y, COMBINE, scale, dtype) : y;
}

/**
 * Folds the axes from `first` up to `end` with `combine`, a WGSL expression in a and b, and leaves each with length 1. Partial
 * results are f32.
 */
export function fold(x: Tensor, [first, end]: [number, number], combine: string, scale = 1, dtype = x.dtype): Tensor {
  const { shape } = x;
  const lengths = [shape.slice(0, first), shape.slice(first, end), shape.slice(end)].map(product);
  const kept = shape.map((length, axis) => (axis >= first && axis < end ? 1 : length));
  return noGrad(x.device, () => foldMiddle(x.view(lengths), combine, scale, dtype).view(kept));
}

/** Sums x over the axes along which `shape` was broadcast to it, in f32. */
export function sumTo(x: Tensor, shape: Shape): Tensor {
  const isBroadcast = (axis: number) => (shape.at(axis - x.shape.length) ?? 1) < x.shape[axis];
  const first = x.shape.findIndex((_, axis) => isBroadcast(axis));
  if (first < 0) return x.view(shape);
  let end = first + 1;
  while (isBroadcast(end)) end++;
  return sumTo(fold(x, [first, end], 'a + b', 1, 'f32'), shape);
}
