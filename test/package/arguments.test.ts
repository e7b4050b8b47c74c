// The library as a newcomer calls it, from plain JavaScript. A call works, or throws and leaves the device usable.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import * as versus from '../../src/index';
import { assertClose, assertRejects } from '../support/assert';
import { assertRefused } from '../support/command';
import { testDevice, tinyPath } from '../support/suite';

const { add, backward, cast, crossEntropy, empty, launch, linear, matmul, scale, scope, tensor, variable } = versus;
const [device, other] = [await testDevice(), await testDevice()];
const ifHalf = device.supports('f16') ? test : test.skip;
const matrix = (values = [1, 2, 3, 4], on = device) => tensor(on, values, [values.length / 2, 2]);
const ones = (shape) => empty(device, shape).write(Array(shape.reduce((a, b) => a * b)).fill(1));
const model = (family, options) =>
  versus.loadModel(device, versus.modelFolder(tinyPath(family)), { precision: 'f32', ...options });
const decoder = await model('gpt2');

async function gradientOf(x, forward) {
  variable(x);
  backward(device, forward, ones(scope(device, forward).shape));
  return [...(await x.grad.read())];
}

test('gradients flow through views, and through views of those', async () => {
  const [one, x, y] = [tensor(device, [5]), ones([3, 64]), ones([2, 2])];
  assert.equal(await gradientOf(one, () => add(one, one.view([1]))), [2]);
  const rows = (...factors) => factors.flatMap((factor) => Array(64).fill(factor));
  const parts = () => {
    const doubled = scale(x, 2);
    return add(scale(doubled.rows(1, 2).rows(1, 1), 3), doubled.rows(0, 1));
  };
  assert.equal(await gradientOf(x, parts), rows(2, 0, 6));
  assert.equal(await gradientOf(y, () => scale(y, 3).rows(1, 1)), [0, 0, 3, 3]);
});

test("a head on an encoder's first row trains the encoder, and leaves its pretrained weights until then", async () => {
  const { parameters, forward } = await model('bert', { trainable: true });
  const states = () => scope(device, () => forward([[2, 9, 3]]).read());
  const before = await states();
  const head = linear(parameters, 'head', 32, 2);
  parameters.initialize(new versus.Random(1));
  assert.equal(await states(), before);
  const gradientBy = (first) =>
    scope(device, () => {
      for (const weight of parameters.tensors) weight.hasGrad = false;
      backward(device, () => crossEntropy(head(first(forward([[2, 9, 3]]))), [1]));
      return parameters.tensors[0].grad.read();
    });
  const expected = await gradientBy((table) => versus.embedding({ table, ids: [0] }));
  assert.ok(expected.some(Boolean));
  assertClose(await gradientBy((all) => all.rows(0, 1)), expected, 1e-6);
});

ifHalf('an f16 bias gets its gradient', async () => {
  const bias = cast(tensor(device, [1, 2]), 'f16');
  assert.equal(await gradientOf(bias, () => matmul(matrix(), matrix(), { bias })), [2, 2]);
});

const numbering = versus.defineKernel(
  'numbering',
  `#include "common/entry"
  @bind var<storage, read_write> y: array<f32>;
  @param offset: u32;
  fn run(group: u32, thread: u32) { y[group] = f32(group + p.offset); }`,
);
const number = (groups, y, offset = 1) =>
  launch(device, numbering, groups, { settings: { THREADS: 1 }, tensors: { y }, params: { offset } });

test('a grid of three axes numbers its workgroups', async () => {
  const y = empty(device, [12]);
  number([2, 3, 2], y);
  assert.equal([...(await y.read())], [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

function lateWeights() {
  const parameters = new versus.Parameters(device, { trainable: true });
  linear(parameters, 'first', 2, 2);
  const optimizer = new versus.AdamW(parameters);
  linear(parameters, 'second', 2, 2);
  optimizer.step(0.1);
}

const MISTAKES = [
  [
    () =>
      tensor(device, [
        [1, 2],
        [3, 4],
      ]),
    /flat array of numbers/,
  ],
  [() => tensor(device, ['1']), /flat array of numbers/],
  [() => tensor(device, [1], [1], 'f64'), /the type must be/],
  [() => tensor(Promise.resolve(device), [1]), /Await it/],
  [() => scale(matrix(), matrix()), /scale: b must be a number/],
  [() => add(matrix(), '1'), /b must be a tensor/],
  [() => add(matrix(), matrix(undefined, other)), /on another device/],
  [() => matmul(matrix(), matrix(undefined, other)), /on another device/],
  [() => matmul(matrix(), cast(matrix(), 'u32')), /f32 or f16, but is .*u32/],
  [() => matmul(matrix(), matrix(), { activation: 'relu' }), /activation must be gelu or gelu_tanh/],
  [() => matmul(matrix(), matrix(), { transposeB: true }), /no option "transposeB"/],
  [() => matmul(matrix(), matrix(), { form: 'tt' }), /form must be/],
  [() => versus.dropout(matrix(), 0.1), /the dropout must be \{ rate, key \}/],
  [() => versus.softmax(matrix(), 0), /takes no axis/],
  [() => versus.layerNorm(matrix(), ones([2]), ones([2]), 1e-5), /the options must be/],
  [() => crossEntropy(matrix(), matrix()), /the labels must be/],
  [() => versus.gelu(matrix([1, 2, 3, 4, 5, 6]).rows(1, 2)), /the tensor x starts at byte 8/],
  [() => matrix().rows(-1, 1), /the start must be/],
  [() => scope(device, async () => {}), /not async/],
  [() => backward(device, () => 1), /the result must be a tensor/],
  [() => number([2, 2], matrix()), /the grid must be/],
  [() => number(1, matrix(), -1), /offset must be/],
  [() => number(1, [1]), /y must be a Tensor/],
  [() => versus.launchElements(numbering, { x: matrix(), y: ones([1]) }), /the same size/],
  [() => new versus.AdamW(decoder.parameters, { lr: 0.1 }), /no option "lr"/],
  [() => linear(new versus.Parameters(device), 'layer', 2, 2)(matrix()), /layer has no values yet/],
  [() => linear(decoder.parameters, 'transformer.h.0.attn.c_proj', 2, 2), /already a weight named/],
  [lateWeights, /added after the optimizer/],
  [() => versus.openDevice({ adapter: 'cpu' }), /no option "adapter"/],
  [() => model('bert', { rank: 4 }), /no option "rank"/],
  [() => versus.loadModel(device, tinyPath('bert')), /must be a folder/],
  [() => decoder.generate(['a'], { maxNewTokens: 2, beams: 3 }), /no option "beams"/],
  [() => decoder.generate(['a'], {}), /maxNewTokens must be/],
  [() => decoder.generate('a', { maxNewTokens: 2 }), /the prompts must be an array/],
  [() => decoder.forward([1, 2]), /the batch must be/],
  [() => versus.openDataset('sample', 'dev'), /the split must be/],
  [() => versus.train(device, versus.cort, { epochs: 1 }), /no option "epochs"/],
  [() => versus.analyze({}, 'text'), /the loaded analysts/],
  [
    async () => (await (await versus.openRun('test/fixtures/runs/lora')).load(device)).predict(['text']),
    /a row must be/,
  ],
];

for (const [mistake, message] of MISTAKES) {
  test(`refused: ${message}`, async () => {
    await assertRejects(mistake, message);
    assert.equal([...(await scale(matrix(), 2).read())], [2, 4, 6, 8]);
  });
}

test('bench and inspect refuse an option that they would ignore', async () => {
  await assertRefused(['bench', 'attention', '--variant', 'tiled'], /--variant chooses matmul/);
  await assertRefused(['bench', 'softmax', '--layers', '2'], /--layers shortens/);
  await assertRefused(['inspect', 'matmul', '--shape', '1x1x1', '--shape', '2x2x2'], /only once/);
});

test.run();
