// Checks that the general ops share.

import { check, rule } from '../../arguments';
import { formatShape, type Shape, Tensor } from '../../autograd/tensor';
import { MAX_RANK } from './strided';

export const OPERAND = rule(
  `a tensor of f32 or f16 with at most ${MAX_RANK} axes`,
  (value) => value instanceof Tensor && value.dtype !== 'u32' && value.shape.length <= MAX_RANK,
);

/** A negative axis counts from the end. */
export function axisOf(op: string, { shape }: Tensor, axis: number): number {
  const { length } = shape;
  const exists = (value: number) => Number.isInteger(value) && value >= -length && value < length;
  check(op, 'the axis', axis, rule(`one of those of ${formatShape(shape)}`, exists));
  return (axis + length) % length;
}

/** Undefined unless the shapes broadcast. */
export function broadcastShape(shapes: Shape[]): number[] | undefined {
  const rank = Math.max(...shapes.map(({ length }) => length));
  const lengthsAt = (axis: number) => shapes.map((shape) => shape.at(axis - rank) ?? 1);
  const result = Array.from({ length: rank }, (_, axis) => Math.max(...lengthsAt(axis)));
  return result.every((length, axis) => lengthsAt(axis).every((own) => own === 1 || own === length))
    ? result
    : undefined;
}
