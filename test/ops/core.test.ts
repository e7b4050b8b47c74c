// The general ops against float64, alone and in seeded random graphs. It also runs under each emulation.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import {
  BINARY,
  elementwiseCase,
  lazy,
  lazyCase,
  mapped,
  REDUCTIONS,
  reduced,
  reductionCase,
  reshaped,
  UNARY,
} from '../../src/bench/cases/core';
import * as scalar from '../../src/bench/scalar';
import * as versus from '../../src/index';
import { product, range } from '../../src/numbers';
import { assertClose } from '../support/assert';
import { check } from '../support/check';
import { testDevice, withFields } from '../support/suite';

const ops = { ...versus };
const { backward, tensor, variable } = ops;
const device = await testDevice();
const precisions = ['f32', 'f16'].filter((precision) => device.supports(precision));

const swap = (values, i, j) => values.with(i, values.at(j)).with(j, values.at(i));
const transposed = (x, i, j) => lazy(swap(x.shape, i, j), (place) => x.at(swap(place, i, j)));
const sliced = (x, axis, start, end) =>
  lazy(x.shape.with(axis, end - start), (place) => x.at(place.with(axis, place.at(axis) + start)));
function joined(a, b, axis) {
  const length = a.shape.at(axis);
  return lazy(a.shape.with(axis, length + b.shape.at(axis)), (place) =>
    place.at(axis) < length ? a.at(place) : b.at(place.with(axis, place.at(axis) - length)),
  );
}
const multiplied = (a, b) =>
  reduced(
    scalar.sum,
    mapped(scalar.mul, reshaped(a, [...a.shape, 1]), reshaped(b, b.shape.toSpliced(-2, 0, 1))),
    Math.max(a.shape.length, b.shape.length) - 1,
  );
const logSoftmaxed = (x, axis) =>
  lazy(x.shape, (place) =>
    scalar.logSoftmax(range(x.shape.at(axis)).map((i) => x.at(place.with(axis, i))))(place.at(axis)),
  );

/** Each way to keep some of the axes, and broadcast the rest. */
const patterns = (shape) =>
  range(2 ** shape.length).map((mask) => shape.map((length, axis) => ((mask >> axis) & 1 ? length : 1)));
const steps = (noise) => Math.round(2 * noise);
const each = (name, run, define, fill) => lazyCase(name, [[5, 7]], run, (x) => mapped(define, x), fill);

const LARGE = [
  elementwiseCase('mul', [37, 3, 68], [3, 1]),
  elementwiseCase('add', [67, 1], [131]),
  ...[undefined, 0, 1].map((axis) => reductionCase('max', [101, 93], axis)),
  reductionCase('mean', [2, 4099], 0),
  lazyCase(
    'transpose',
    [[3, 53, 2, 41]],
    (x) => ops.transpose(x, 1, -1),
    (x) => transposed(x, 1, -1),
  ),
  lazyCase(
    'slice',
    [[67, 132]],
    (x) => ops.slice(x, 1, 4, -8),
    (x) => sliced(x, 1, 4, 124),
  ),
  lazyCase(
    'concat',
    [
      [67, 65],
      [67, 68],
    ],
    (a, b) => ops.concat([a, b], -1),
    (a, b) => joined(a, b, 1),
  ),
];

const CASES = [
  ...LARGE,
  ...Object.keys(UNARY).map((name) => elementwiseCase(name, [3, 23])),
  ...Object.keys(BINARY).map((name) => elementwiseCase(name, [5, 3, 8], [3, 8])),
  ...patterns([2, 3, 5, 4]).map((shape) => elementwiseCase('mul', shape, [2, 3, 5, 4])),
  ...patterns([3, 5, 7]).map((shape, i, all) => elementwiseCase('sub', shape, all[7 - i])),
  elementwiseCase('div', [], [3]),
  ...Object.keys(REDUCTIONS).flatMap((name) =>
    [undefined, 0, -2, 2].map((axis) => reductionCase(name, [3, 37, 4], axis)),
  ),
  reductionCase('max', [5, 40], 1, steps),
  reductionCase('sum', [], undefined),
  {
    ...elementwiseCase('maximum', [5, 7], [7]),
    name: 'maximum with ties',
    inputs: [[5, 7], [7]].map((shape) => ({ shape, fill: steps })),
  },
  each(
    'a number on either side',
    (x) => ops.div(3, ops.sub(x, 5)),
    (x) => scalar.mul(3, scalar.pow(scalar.sub(x, 5), -1)),
  ),
  ...[1, 2, 3].map((n) =>
    each(
      `pow ${n}`,
      (x) => ops.pow(x, n),
      (x) => scalar.pow(x, n),
      steps,
    ),
  ),
  each(
    'pow -1.5',
    (x) => ops.pow(x, -1.5),
    (x) => scalar.pow(x, -1.5),
    UNARY.log[1],
  ),
  each(
    'clamp',
    (x) => ops.clamp(x, -1, 2),
    (x) => (x.value < -1 || x.value > 2 ? scalar.constant(x.value < 0 ? -1 : 2) : scalar.add(x)),
    steps,
  ),
  each(
    'detach',
    (x) => ops.mul(x, ops.detach(x)),
    (x) => scalar.mul(x, x.value),
  ),
  ...['tanh', 'sigmoid', 'silu', 'softplus'].map((name) =>
    each(`${name} at ±100`, ops[name], UNARY[name][0], (noise) => 100 * Math.sign(noise)),
  ),
  lazyCase(
    'a view that starts anywhere',
    [[3, 6]],
    (x) => ops.sum(ops.exp(x.rows(1, 2)), 0),
    (x) => reduced(scalar.sum, mapped(scalar.exp, sliced(x, 0, 1, 3)), 0),
  ),
  ...[0, -1].map((axis) =>
    lazyCase(
      `logSoftmax along ${axis}`,
      [[5, 39]],
      (x) => ops.logSoftmax(x, axis),
      (x) => logSoftmaxed(x, axis),
      (noise) => 60 * noise,
    ),
  ),
  ...[
    [
      [2, 3, 5],
      [5, 4],
    ],
    [
      [2, 1, 3, 5],
      [3, 5, 4],
    ],
    [
      [3, 5],
      [2, 5, 4],
    ],
  ].map((shapes) => lazyCase('matmul', shapes, ops.matmul, multiplied)),
  lazyCase('matmul', [[3, 5], [5]], ops.matmul, (a, b) => reshaped(multiplied(a, reshaped(b, [5, 1])), [3])),
];

for (const precision of precisions)
  for (const one of CASES) test(`${one.name}, ${precision}`, () => check(device, one, precision));

for (const one of LARGE)
  test(`${one.name}, past the binding limit`, () =>
    withFields(device, { bindingLimit: 6000 }, () => check(device, one)));

/** Each step takes earlier values, and returns the op and its definition. */
function randomStep(random, shapes) {
  const pick = (items) => items[random.below(items.length)];
  const at = pick([shapes.length - 1, random.below(shapes.length)]);
  const shape = shapes[at];
  const [axis, other] = range(2).map(() => random.below(shape.length));
  const broadcasts = (own) => own.every((length, i) => [1, shape.at(i - own.length) ?? length].includes(length));
  const partner = pick(range(shapes.length).filter((i) => broadcasts(shapes[i])));
  const [unary, binary, reduction] = [
    ['neg', 'tanh', 'sigmoid', 'silu', 'softplus'],
    ['add', 'sub', 'mul'],
    ['sum', 'mean'],
  ].map(pick);
  const start = random.below(shape[axis]);
  return pick([
    [(x) => ops[unary](x[at]), (x) => mapped(UNARY[unary][0], x[at])],
    [(x) => ops[binary](x[at], x[partner]), (x) => mapped(BINARY[binary][0], x[at], x[partner])],
    [
      (x) => ops[reduction](x[at], axis, { keepDims: true }),
      (x) => reshaped(reduced(REDUCTIONS[reduction], x[at], axis), shape.with(axis, 1)),
    ],
    [(x) => ops.transpose(x[at], axis, other), (x) => transposed(x[at], axis, other)],
    [(x) => ops.slice(x[at], axis, start), (x) => sliced(x[at], axis, start, shape[axis])],
    [(x) => ops.concat([x[at], x[at]], axis), (x) => joined(x[at], x[at], axis)],
    [(x) => ops.reshape(x[at], [shape[axis], -1]), (x) => reshaped(x[at], [shape[axis], product(shape) / shape[axis]])],
  ]);
}

for (const seed of range(12)) {
  test(`random graph ${seed}`, () => {
    const random = new ops.Random('graph', seed);
    const shape = range(3).map(() => 2 + random.below(4));
    const inputs = [shape, shape.with(random.below(3), 1)];
    const [shapes, graph] = [[...inputs], []];
    for (const _ of range(10)) {
      graph.push(randomStep(random, shapes));
      shapes.push(graph.at(-1)[1](shapes.map((own) => ({ shape: own }))).shape);
    }
    // Every value reaches the result, so each is used more than once.
    const all = (side, given) => graph.reduce((values, step) => values.concat([step[side](values)]), given);
    const run = (...given) => ops.concat(all(0, given).map((x) => ops.reshape(x, [-1])));
    const define = (...given) =>
      all(1, given)
        .map((x) => reshaped(x, [product(x.shape)]))
        .reduce((a, b) => joined(a, b, 0));
    return check(device, lazyCase('graph', inputs, run, define));
  });
}

test('a shape or an axis that does not fit is named', () => {
  const x = tensor(device, range(6), [2, 3]);
  assert.throws(() => ops.mul(x, ops.reshape(x, [3, 2])), /mul: .* broadcast.* a \[2, 3\], b \[3, 2\]/);
  assert.throws(() => ops.sum(x, 2), /axis must be one of those of \[2, 3\]/);
  assert.throws(() => ops.slice(x, 1, 3), /must not be empty/);
  assert.throws(() => ops.concat([x, ops.transpose(x, 0, 1)]), /differ only in axis 0/);
  assert.throws(() => ops.reshape(x, [4, -1]), /as many elements/);
  assert.throws(() => ops.add(1, 2), /one operand must be a tensor/);
});

test('AdamW takes plain variables: its first step moves each by the rate, against its gradient', async () => {
  const weights = [[1, -2, 3], [4]].map((values) => variable(tensor(device, values)));
  const optimizer = new ops.AdamW(weights, { weightDecay: 0.5 });
  backward(device, () => ops.sum(ops.mul(ops.mul(weights[0], weights[0]), weights[1])));
  optimizer.step(0.1);
  for (const [i, values] of [[1, -2, 3], [4]].entries())
    assertClose(
      await weights[i].read(),
      values.map((w) => 0.95 * w - 0.1 * Math.sign(w)),
      1e-6,
    );
});

test('a linear layer may have no bias, and takes a batch of any shape', async () => {
  const parameters = new ops.Parameters(device);
  const layer = ops.linear(parameters, 'layer', 2, 1, { bias: false });
  assert.is(parameters.tensors.length, 1);
  parameters.tensors[0].write([1, 10]);
  const y = layer(tensor(device, range(8), [2, 2, 2]));
  assert.equal(
    [y.shape, [...(await y.read())]],
    [
      [2, 2, 1],
      [10, 32, 54, 76],
    ],
  );
});

test.run();
