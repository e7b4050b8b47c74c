// Cases for the general ops. Their definitions work on whole tensors of float64 scalars, so that they can be composed.

import type { Shape, Tensor } from '../../autograd/tensor';
import { product, range } from '../../numbers';
import * as ops from '../../ops/core/elementwise';
import * as reductions from '../../ops/core/reductions';
import { type Case, type Fill, memoised } from '../case';
import type { Scalar } from '../scalar';
import * as scalar from '../scalar';

/** A tensor in float64. Its elements are computed when they are asked for. */
export interface Lazy {
  shape: Shape;
  at(place: number[]): Scalar;
}

const indexOf = (shape: Shape, place: number[]) =>
  shape.reduce((index, length, axis) => index * length + place[axis], 0);
const placeOf = (shape: Shape, index: number) =>
  shape.map((length, axis) => Math.floor(index / product(shape.slice(axis + 1))) % length);

export function lazy(shape: Shape, at: Lazy['at']): Lazy {
  const element = memoised((index) => at(placeOf(shape, index)));
  return { shape, at: (place) => element(indexOf(shape, place)) };
}

export const reshaped = (x: Lazy, shape: Shape): Lazy =>
  lazy(shape, (place) => x.at(placeOf(x.shape, indexOf(shape, place))));

/** Applies `define` to the operands' elements, broadcast. */
export function mapped(define: (...elements: Scalar[]) => Scalar, ...operands: Lazy[]): Lazy {
  const rank = Math.max(...operands.map(({ shape }) => shape.length));
  const shape = range(rank).map((axis) => Math.max(...operands.map((x) => x.shape.at(axis - rank) ?? 1)));
  const own = ({ shape }: Lazy, place: number[]) =>
    shape.map((length, axis) => place[rank - shape.length + axis] % length);
  return lazy(shape, (place) => define(...operands.map((x) => x.at(own(x, place)))));
}

/** Applies `define` along an axis, which is dropped. */
export const reduced = (define: (terms: Scalar[]) => Scalar, x: Lazy, axis: number): Lazy =>
  lazy(x.shape.toSpliced(axis, 1), (place) =>
    define(range(x.shape[axis]).map((i) => x.at(place.toSpliced(axis, 0, i)))),
  );

export function lazyCase(
  name: string,
  shapes: Shape[],
  run: (...inputs: Tensor[]) => Tensor,
  define: (...inputs: Lazy[]) => Lazy,
  fill?: Fill,
): Case {
  return {
    name: `${name} of ${shapes.map((shape) => `[${shape}]`).join(' and ')}`,
    inputs: shapes.map((shape) => ({ shape, fill })),
    run,
    want(...inputs) {
      const { shape, at } = define(
        ...inputs.map((x, i) => ({ shape: shapes[i], at: (place: number[]) => x.at(0, indexOf(shapes[i], place)) })),
      );
      return (row) => (column) => at(placeOf(shape, row * (shape.at(-1) ?? 1) + column));
    },
  };
}

const { add, exp, log, mul, pow, sub } = scalar;
const sigmoid = (x: Scalar) => pow(add(1, exp(mul(x, -1))), -1);
/** The mean of those that are largest, so that ties share the gradient. */
const largest = (terms: Scalar[]) => {
  const most = terms.reduce((best, { value }) => Math.max(best, value), Number.NEGATIVE_INFINITY);
  return scalar.mean(terms.filter(({ value }) => value === most));
};
const positive: Fill = (noise) => Math.abs(noise) + 0.25;

type Definition = [define: (...elements: Scalar[]) => Scalar, fill?: Fill];

export const UNARY = {
  neg: [(x) => mul(x, -1)],
  abs: [(x) => mul(x, Math.sign(x.value))],
  exp: [exp],
  log: [log, positive],
  sqrt: [(x) => pow(x, 0.5), positive],
  rsqrt: [(x) => pow(x, -0.5), positive],
  tanh: [scalar.tanh],
  sigmoid: [sigmoid],
  relu: [scalar.relu],
  silu: [(x) => mul(x, sigmoid(x))],
  softplus: [(x) => log(add(1, exp(x)))],
} satisfies Record<string, Definition>;

export const BINARY = {
  add: [(a, b) => add(a, b)],
  sub: [sub],
  mul: [mul],
  div: [(a, b) => mul(a, pow(b, -1)), positive],
  maximum: [(a, b) => largest([a, b])],
  minimum: [(a, b) => mul(largest([mul(a, -1), mul(b, -1)]), -1)],
} satisfies Record<string, Definition>;

export const REDUCTIONS = { sum: scalar.sum, mean: scalar.mean, max: largest };

export function elementwiseCase(name: keyof typeof UNARY | keyof typeof BINARY, ...shapes: Shape[]): Case {
  const [define, fill]: Definition = { ...UNARY, ...BINARY }[name];
  // biome-ignore lint/performance/noDynamicNamespaceImportAccess: every op is wanted
  return lazyCase(name, shapes, ops[name] as Case['run'], (...inputs) => mapped(define, ...inputs), fill);
}

/** With no axis, every one is reduced. */
export function reductionCase(name: keyof typeof REDUCTIONS, shape: Shape, axis?: number, fill?: Fill): Case {
  const define = (x: Lazy) =>
    reduced(
      REDUCTIONS[name],
      axis === undefined ? reshaped(x, [product(shape)]) : x,
      axis === undefined ? 0 : (axis + shape.length) % shape.length,
    );
  // biome-ignore lint/performance/noDynamicNamespaceImportAccess: every op is wanted
  return lazyCase(`${name} along ${axis ?? 'all axes'}`, [shape], (x) => reductions[name](x, axis), define, fill);
}
