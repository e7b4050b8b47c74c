// The tests' oracle: float64 scalars that know their derivatives. Ops are written here from their definitions alone, and
// share no gradient formula with the kernels.

let tape = [];

function node(value, inputs = [], slope = (_) => 0) {
  const made = { value, grad: 0, inputs, slope };
  if (inputs.length) tape.push(made);
  return made;
}

export const constant = (value) => node(value);
const lift = (x) => (typeof x === 'number' ? constant(x) : x);

export function sum(terms) {
  const inputs = terms.map(lift);
  return node(
    inputs.reduce((total, x) => total + x.value, 0),
    inputs,
    () => 1,
  );
}

export function dot(a, b) {
  const inputs = [...a, ...b].map(lift);
  const other = (i) => inputs[(i + a.length) % inputs.length].value;
  return node(
    a.reduce((total, _, i) => total + inputs[i].value * other(i), 0),
    inputs,
    other,
  );
}

const unary = (value, slope) => (x) => node(value(x.value), [x], () => slope(x.value));

export const add = (...terms) => sum(terms);
export const mul = (a, b) => dot([a], [b]);
export const sub = (a, b) => add(a, mul(b, -1));
export const mean = (terms) => mul(sum(terms), 1 / terms.length);
export const pow = (x, power) =>
  unary(
    (v) => v ** power,
    (v) => power * v ** (power - 1),
  )(x);
export const exp = unary(Math.exp, Math.exp);
export const log = unary(Math.log, (v) => 1 / v);
export const tanh = unary(Math.tanh, (v) => 1 - Math.tanh(v) ** 2);
export const relu = unary(
  (v) => Math.max(v, 0),
  (v) => Number(v > 0),
);

const erfSlope = (v) => (2 / Math.sqrt(Math.PI)) * Math.exp(-v * v);
export const erf = unary((v) => {
  if (Math.abs(v) > 6) return Math.sign(v);
  // erf(v) = erf'(v) · Σ 2ⁿ v²ⁿ⁺¹ / (2n + 1)!!
  let total = 0;
  for (let n = 0, term = v; n < 200; n++, term *= (2 * v * v) / (2 * n + 1)) total += term;
  return erfSlope(v) * total;
}, erfSlope);

/** Leaves in every scalar the derivative of Σ upstream · outputs. */
export function differentiate(outputs, upstream) {
  dot(outputs, upstream).grad = 1;
  for (const { grad, inputs, slope } of tape.reverse()) {
    for (let i = 0; i < inputs.length; i++) inputs[i].grad += grad * slope(i);
  }
  tape = [];
}
