// The elementwise ops, as a table. They have PyTorch's names and meaning, and broadcast as it does.

import { check, rule } from '../../arguments';
import { gradientOf, record } from '../../autograd/tape';
import { Tensor } from '../../autograd/tensor';
import { assertShapes } from '../launch';
import { broadcastShape, OPERAND } from './axes';
import { sumTo } from './fold';
import { copyGradient } from './movement';
import { map, whole } from './strided';

export type Operand = Tensor | number;

const NAMES = ['a', 'b', 'c'] as const;
const NUMBER = rule('a number', (value) => typeof value === 'number' && !Number.isNaN(value));
const EITHER = rule(`${OPERAND.expected}, or a number`, (value: never) => OPERAND.holds(value) || NUMBER.holds(value));

/** WGSL expressions in the operands a, b and c, each a `Vec`. Gradients may also use the result y, and its gradient dy. */
export interface Elementwise {
  value: string;
  /** One for each operand that may be a tensor. */
  grads: string[];
  /** How many numbers follow those. */
  numbers?: number;
}

/** Makes an op from its definition. The result is f16 only if every tensor is, and arithmetic is always f32. */
export function elementwise<Operands extends Operand[] = [x: Tensor]>(
  name: string,
  { value, grads, numbers = 0 }: Elementwise,
): (...operands: Operands) => Tensor {
  const arity = grads.length + numbers;
  return (...given) => {
    if (given.length > arity) throw new RangeError(`${name} takes ${arity} arguments, but got ${given.length}`);
    for (let i = 0; i < arity; i++) check(name, NAMES[i], given[i], i < grads.length ? EITHER : NUMBER);
    const tensors = given.filter((operand) => operand instanceof Tensor);
    check(name, 'one operand', tensors[0] ?? given[0], OPERAND);
    const shape = broadcastShape(tensors.map((tensor) => tensor.shape)) as number[];
    const named = Object.fromEntries(
      given.flatMap((operand, i) => (operand instanceof Tensor ? [[NAMES[i], operand]] : [])),
    );
    assertShapes(name, Boolean(shape), 'the shapes must broadcast', named);

    const [a, b, c] = given.map((operand) => (typeof operand === 'number' ? operand : whole(operand, shape)));
    const y = tensors[0].like(shape, tensors.every(({ dtype }) => dtype === 'f16') ? 'f16' : 'f32');
    map(shape, value, { a, b, c, out: whole(y) });
    return record(y, tensors, (dy) => {
      const operands = { a, b, c, y: whole(y), dy: whole(dy) };
      for (const [i, input] of given.entries()) {
        if (typeof input === 'number' || !input.requiresGrad) continue;
        if (input.size === y.size) {
          const { grad, accumulate } = gradientOf(input);
          map(shape, grads[i], { ...operands, out: whole(grad.view(shape)) }, accumulate);
        } else {
          const terms =
            grads[i] === 'dy' ? dy : map(shape, grads[i], { ...operands, out: whole(y.like(shape, 'f32')) });
          copyGradient(input, whole(sumTo(terms, input.shape)));
        }
      }
    });
  };
}

const binary = elementwise<[a: Operand, b: Operand]>;

export const add = binary('add', { value: 'a + b', grads: ['dy', 'dy'] });
export const sub = binary('sub', { value: 'a - b', grads: ['dy', '-dy'] });
export const mul = binary('mul', { value: 'a * b', grads: ['dy * b', 'dy * a'] });
export const div = binary('div', { value: 'a / b', grads: ['dy / b', '-dy * (a / b) / b'] });

/** 1 if x is the larger, and a half for a tie. */
const share = (x: string, other: string) => `dy * 0.5 * (Vec(${x} > ${other}) + Vec(${x} >= ${other}))`;
export const maximum = binary('maximum', { value: 'max(a, b)', grads: [share('a', 'b'), share('b', 'a')] });
export const minimum = binary('minimum', { value: 'min(a, b)', grads: [share('b', 'a'), share('a', 'b')] });

export const neg = elementwise('neg', { value: '-a', grads: ['-dy'] });
export const abs = elementwise('abs', { value: 'abs(a)', grads: ['dy * sign(a)'] });
export const exp = elementwise('exp', { value: 'exp(a)', grads: ['dy * y'] });
export const log = elementwise('log', { value: 'log(a)', grads: ['dy / a'] });
export const sqrt = elementwise('sqrt', { value: 'sqrt(a)', grads: ['0.5 * dy / y'] });
export const rsqrt = elementwise('rsqrt', { value: 'inverseSqrt(a)', grads: ['-0.5 * dy * y / a'] });
export const tanh = elementwise('tanh', {
  value: 'safe_tanh(a)',
  grads: ['dy * 4.0 * sigmoid(2.0 * a) * sigmoid(-2.0 * a)'],
});
export const sigmoid = elementwise('sigmoid', { value: 'sigmoid(a)', grads: ['dy * sigmoid(a) * sigmoid(-a)'] });
export const relu = elementwise('relu', {
  value: 'select(a, Vec(), a < Vec())',
  grads: ['select(Vec(), dy, a > Vec())'],
});
export const silu = elementwise('silu', {
  value: 'a * sigmoid(a)',
  grads: ['dy * sigmoid(a) * (1.0 + a * sigmoid(-a))'],
});
export const softplus = elementwise('softplus', {
  value: 'max(a, Vec()) + log1p(exp(-abs(a)))',
  grads: ['dy * sigmoid(a)'],
});

export const pow = elementwise<[x: Tensor, exponent: number]>('pow', {
  value: 'power(a, b)',
  grads: ['select(dy * b * power(a, b - 1.0), Vec(), b == Vec())'],
  numbers: 1,
});

export const clamp = elementwise<[x: Tensor, low: number, high: number]>('clamp', {
  value: 'min(select(a, b, a < b), c)',
  grads: ['select(Vec(), dy, (a >= b) & (a <= c))'],
  numbers: 2,
});

/** `mul` for a number. */
export const scale = elementwise<[x: Tensor, factor: number]>('scale', {
  value: 'a * b',
  grads: ['dy * b'],
  numbers: 1,
});
