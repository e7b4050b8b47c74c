// The oracle that kernels are checked against: float64 scalars that know their derivatives. A case writes its op with
// these from the definition alone, so it shares no gradient formula with the kernels.

import { InputError } from '../errors';

export interface Scalar {
  readonly value: number;
  grad: number;
  readonly inputs: readonly Scalar[];
  slope(input: number): number;
}

type Operand = Scalar | number;

let tape: Scalar[] = [];
let bytes = 0;

const MAX_BYTES = 2 ** 31;

/** About how much of the heap the scalars since the last `forget` take. */
export const scalarBytes = (): number => bytes;

export function forget(): void {
  tape = [];
  bytes = 0;
}

function node(value: number, inputs: Scalar[], slope: Scalar['slope']): Scalar {
  bytes += 200 + 8 * inputs.length;
  if (bytes > MAX_BYTES) {
    forget();
    throw new InputError('This shape is over the limit of what can be checked in float64. Take a smaller one.');
  }
  const made = { value, grad: 0, inputs, slope };
  if (inputs.length) tape.push(made);
  return made;
}

const one = () => 1;

export const constant = (value: number): Scalar => node(value, [], one);

const lift = (x: Operand) => (typeof x === 'number' ? constant(x) : x);

export function sum(terms: Operand[]): Scalar {
  const inputs = terms.map(lift);
  const value = inputs.reduce((total, x) => total + x.value, 0);
  return node(value, inputs, one);
}

export function dot(a: Operand[], b: Operand[]): Scalar {
  const inputs = a.concat(b).map(lift);
  const other = (i: number) => inputs[(i + a.length) % inputs.length].value;
  const value = a.reduce<number>((total, _, i) => total + inputs[i].value * other(i), 0);
  return node(value, inputs, other);
}

const unary = (value: (x: number) => number, slope: (x: number) => number) => (x: Scalar) =>
  node(value(x.value), [x], () => slope(x.value));

export const add = (...terms: Operand[]) => sum(terms);
export const mul = (a: Operand, b: Operand) => dot([a], [b]);
export const sub = (a: Operand, b: Operand) => add(a, mul(b, -1));
export const mean = (terms: Operand[]) => mul(sum(terms), 1 / terms.length);
export const pow = (x: Scalar, power: number) => node(x.value ** power, [x], () => power * x.value ** (power - 1));
export const relu = (x: Scalar) => mul(x, Number(x.value > 0));
export const exp = unary(Math.exp, Math.exp);
export const log = unary(Math.log, (x) => 1 / x);
export const tanh = unary(Math.tanh, (x) => 1 - Math.tanh(x) ** 2);

const erfSlope = (x: number) => (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x);
export const erf = unary((x) => {
  if (Math.abs(x) > 6) return Math.sign(x);
  // erf(x) = erf'(x) · Σ 2ⁿ x²ⁿ⁺¹ / (2n + 1)!!
  let total = 0;
  for (let n = 0, term = x; n < 200; n++, term *= (2 * x * x) / (2 * n + 1)) total += term;
  return erfSlope(x) * total;
}, erfSlope);

export function logSoftmax(row: Scalar[]): (column: number) => Scalar {
  const maximum = row.reduce((most, { value }) => Math.max(most, value), Number.NEGATIVE_INFINITY);
  const normaliser = log(sum(row.map((value) => exp(add(value, -maximum)))));
  return (column) => sub(add(row[column], -maximum), normaliser);
}

/** Leaves in every scalar made since the last call the derivative of Σ upstream · outputs. */
export function differentiate(outputs: Scalar[], upstream: number[]): void {
  dot(outputs, upstream).grad = 1;
  for (const { grad, inputs, slope } of tape.reverse()) {
    for (let i = 0; i < inputs.length; i++) inputs[i].grad += grad * slope(i);
  }
  forget();
}
