// Launches kernels/core/map.wgsl, which does every broadcast and every strided copy. Nothing here is on the tape.

import { bytesOf, type Shape, Tensor } from '../../autograd/tensor';
import type { Params } from '../../gpu/params';
import { product, range, sum } from '../../numbers';
import { launchRange, type Tensors } from '../launch';

export const MAX_RANK = 4;

/** A tensor's elements from `start` on, with a stride for each axis of the space that is mapped over. */
export interface Strided {
  tensor: Tensor;
  strides: readonly number[];
  start: number;
}

export type Operands = { [Name in 'a' | 'b' | 'c' | 'y' | 'dy']?: Strided | number } & { out: Strided };

export const stridesOf = (shape: Shape): number[] => shape.map((_, axis) => product(shape.slice(axis + 1)));

/** The whole tensor, broadcast to `shape`. */
export function whole(tensor: Tensor, shape: Shape = tensor.shape): Strided {
  const padded = [...Array<number>(shape.length - tensor.shape.length).fill(1), ...tensor.shape];
  return { tensor, start: 0, strides: stridesOf(padded).map((stride, axis) => (padded[axis] > 1 ? stride : 0)) };
}

type Named = [name: string, operand: Strided][];

/** Drops axes of length 1, and merges neighbours that every operand walks as one. */
function collapsed(shape: Shape, operands: Named): [number[], Named] {
  const axes = range(shape.length).filter((axis) => shape[axis] > 1);
  const lengths: number[] = [];
  const kept: number[] = [];
  for (const axis of axes) {
    const last = kept.length - 1;
    const merges =
      last >= 0 && operands.every(([, { strides }]) => strides[kept[last]] === strides[axis] * shape[axis]);
    lengths[merges ? last : last + 1] = shape[axis] * (merges ? lengths[last] : 1);
    kept[merges ? last : last + 1] = axis;
  }
  const picked = ({ strides }: Strided) => (kept.length ? kept.map((axis) => strides[axis]) : [0]);
  return [
    kept.length ? lengths : [1],
    operands.map(([name, operand]) => [name, { ...operand, strides: picked(operand) }]),
  ];
}

/** How far an operand's places reach along each axis, in elements. */
const reachOf = (lengths: number[], { strides }: Strided) =>
  lengths.map((length, axis) => (length - 1) * strides[axis]);

/** The least of an operand's buffer that can be bound, and where the operand starts in that. */
function windowOf(lengths: number[], operand: Strided): [window: Tensor, start: number] {
  const { device, storage, offset, dtype } = operand.tensor;
  const first = offset + operand.start * bytesOf(dtype);
  const start = (first % device.alignment) / bytesOf(dtype);
  const size = start + sum(reachOf(lengths, operand)) + 1;
  return [new Tensor(device, storage, first - (first % device.alignment), [size], dtype), start];
}

const padded = (values: readonly number[], fill: number) => [
  ...Array<number>(MAX_RANK - values.length).fill(fill),
  ...values,
];

const UNUSED = Object.fromEntries(
  ['a', 'b', 'c', 'y', 'dy'].flatMap((name) => [
    [`${name}_start`, 0],
    [`${name}_strides`, [0, 0, 0, 0]],
  ]),
);

/** Halves the space until every operand's part of it fits a binding. */
function launchParts(lengths: number[], operands: Named, VALUE: string, shared: Params): void {
  const { device } = operands[0][1].tensor;
  const windows = operands.map(([, operand]) => windowOf(lengths, operand));
  const tooLarge = operands.find((_, i) => windows[i][0].bytes > device.bindingLimit);
  if (tooLarge) {
    const reach = reachOf(lengths, tooLarge[1]);
    const axis = reach.indexOf(Math.max(...reach));
    // A cut at a multiple of 4 keeps the vectors whole.
    const half = lengths[axis] >= 8 ? (lengths[axis] >> 3) << 2 : lengths[axis] >> 1;
    const later = operands.map(([name, one]): Named[number] => [
      name,
      { ...one, start: one.start + half * one.strides[axis] },
    ]);
    launchParts(lengths.with(axis, half), operands, VALUE, shared);
    launchParts(lengths.with(axis, lengths[axis] - half), later, VALUE, shared);
    return;
  }

  const last = lengths.length - 1;
  const isScalar = ({ strides }: Strided) => strides[last] === 0;
  const holdsVectors = ({ strides }: Strided, start: number) =>
    strides[last] === 1 && [start, ...strides.slice(0, last)].every((value) => value % 4 === 0);
  const VEC =
    lengths[last] % 4 === 0 && operands.every(([, one], i) => isScalar(one) || holdsVectors(one, windows[i][1]))
      ? 4
      : 1;
  const tensors: Tensors = {};
  const params: Params = { lengths: padded(lengths.with(last, lengths[last] / VEC), 1), ...UNUSED, ...shared };
  let SCALARS = ' ';
  operands.forEach(([name, operand], i) => {
    const unit = isScalar(operand) ? 1 : VEC;
    if (unit < VEC) SCALARS += `${name} `;
    tensors[name] = windows[i][0];
    params[`${name}_start`] = windows[i][1] / unit;
    params[`${name}_strides`] = padded(
      operand.strides.map((stride, axis) => (axis === last ? stride : stride / unit)),
      0,
    );
  });
  const size = product(lengths);
  const bytes = sum(operands.map(([, { tensor }]) => Math.min(size, tensor.size) * bytesOf(tensor.dtype)));
  const settings = { VALUE, SCALARS, RANK: lengths.length };
  launchRange(device, 'core/map', size / VEC, VEC, { settings, tensors, params, shape: lengths, flops: size, bytes });
}

/** out (+)= `value`, a WGSL expression in the operands' names, at every place in `shape`. */
export function map(shape: Shape, value: string, operands: Operands, accumulate = false): Tensor {
  const used = Object.entries(operands).filter(([name]) => name === 'out' || new RegExp(`\\b${name}\\b`).test(value));
  const tensors = used.filter((entry): entry is Named[number] => typeof entry[1] === 'object');
  const numbers = [operands.a, operands.b, operands.c, 0].map((operand) => (typeof operand === 'number' ? operand : 0));
  launchParts(...collapsed(shape, tensors), value, { numbers, accumulate });
  return operands.out.tensor;
}
