// A case is an op at one shape, with its definition. One case serves the value test, the gradient test and the benchmark.

import { noGrad } from '../autograd/tape';
import { type Shape, type Tensor, tensor } from '../autograd/tensor';
import type { Device, Precision } from '../gpu/device';
import type { Random } from '../nn/random';
import { product, range } from '../numbers';
import { cast } from '../ops/combine';
import { constant, type Scalar } from './scalar';

/** Makes an input's element from noise of deviation 1. */
export type Fill = (noise: number, index: number) => number;

export interface Case {
  name: string;
  /** An input marked `f32` stays so under f16. */
  inputs: { shape: Shape; fill?: Fill; f32?: boolean }[];
  run(...inputs: Tensor[]): Tensor;
  /** The result in float64, by row and then by column. Only the elements that are asked for get computed. */
  want(...inputs: Matrix[]): (row: number) => (column: number) => Scalar;
  /** The result times a vector, in float64, where that is far cheaper than the result. It checks every element of a large one. */
  times?(vector: Float32Array, ...inputs: Float32Array[]): Float64Array;
  /** For an op that has no gradient. */
  forwardOnly?: boolean;
  /** Only the kernels whose names match are timed. */
  timed?: RegExp | string;
  /** For a case whose inputs are themselves this imprecise. */
  tolerance?: number;
}

export function memoised<Value>(make: (index: number) => Value): (index: number) => Value {
  const made = new Map<number, Value>();
  return (index) => made.getOrInsertComputed(index, make);
}

/** An input as its definition sees it. A vector is one row. */
export class Matrix {
  readonly height: number;
  /** The elements that were read, by index. */
  readonly leaves = new Map<number, Scalar>();

  constructor(
    readonly values: Float32Array,
    readonly width: number,
  ) {
    this.height = values.length / width;
  }

  at(row: number, column: number): Scalar {
    const index = row * this.width + column;
    const leaf = this.leaves.get(index) ?? constant(this.values[index]);
    this.leaves.set(index, leaf);
    return leaf;
  }

  slice(row: number, first: number, count: number): Scalar[] {
    return range(count).map((column) => this.at(row, first + column));
  }

  readonly row = memoised((row) => this.slice(row, 0, this.width));

  readonly column = memoised((column) => range(this.height).map((row) => this.at(row, column)));
}

/** Random values that `precision` holds exactly. */
export function draw(random: Random, count: number, precision: Precision, fill?: Fill): Float32Array {
  const values = random.uniform(count);
  if (fill) for (let i = 0; i < count; i++) values[i] = fill(values[i], i);
  const bits = new Uint32Array(values.buffer);
  if (precision === 'f16') for (let i = 0; i < count; i++) bits[i] &= 0xffffe000;
  return values;
}

export const drawInputs = ({ inputs }: Case, random: Random, precision: Precision): Float32Array[] =>
  inputs.map(({ shape, fill }) => draw(random, product(shape), precision, fill));

/** The GPU narrows values far faster than JavaScript does. */
export const upload = (device: Device, values: Float32Array, shape: Shape, dtype: Tensor['dtype']): Tensor =>
  noGrad(device, () => cast(tensor(device, values, shape), dtype));

export const uploadInputs = (
  device: Device,
  { inputs }: Case,
  values: Float32Array[],
  precision: Precision,
): Tensor[] => inputs.map(({ shape, f32 }, i) => upload(device, values[i], shape, f32 ? 'f32' : precision));

/** The options that are set, for a case's name. */
export const describe = (options: object): string =>
  Object.entries(options)
    .filter(([, value]) => value)
    .map(([key, value]) => (typeof value === 'string' ? value : key))
    .join(' ');
