// Ops at the adapter's limits, at the limits of f32, and on wrong input.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { mat4 } from 'wgpu-matrix';
import { backward, scope } from '../../src/autograd/tape';
import { tensor, variable } from '../../src/autograd/tensor';
import { attentionCase, relativeAttentionCase } from '../../src/bench/cases/attention';
import { matmulCase } from '../../src/bench/cases/matmul';
import { layerNormCase } from '../../src/bench/cases/rows';
import { chooseKernels } from '../../src/gpu/choice';
import { Random } from '../../src/nn/random';
import { range } from '../../src/numbers';
import { attention } from '../../src/ops/attention/attention';
import { packSequences } from '../../src/ops/attention/sequences';
import { dropout } from '../../src/ops/combine';
import { add } from '../../src/ops/core/elementwise';
import { reshape } from '../../src/ops/core/movement';
import { crossEntropy } from '../../src/ops/cross-entropy';
import { embedding } from '../../src/ops/embedding';
import { hingeCosine } from '../../src/ops/hinge-cosine';
import { layerNorm } from '../../src/ops/layernorm';
import { matmul } from '../../src/ops/matmul/matmul';
import { assertClose } from '../support/assert';
import { check } from '../support/check';
import { testDevice, withFields } from '../support/suite';
import { OTHER_CASES } from './cases';

const device = await testDevice();
const random = new Random('limits');
const noise = (...shape) => tensor(device, random.uniform(shape.reduce((a, b) => a * b)), shape);

const SPLIT_CASES = [
  ...['nn', 'nt', 'tn'].flatMap((form) => [
    matmulCase(form, [129, 131, 133], { bias: true, residual: true }),
    matmulCase(form, [128, 128, 128]),
    matmulCase(form, [132, 128, 136], { bias: true, activation: 'gelu' }),
  ]),
  ...OTHER_CASES.filter(({ name }) => /769(,63| rows| pairs)/.test(name)),
  relativeAttentionCase([33, 3, 31, 1, 33, 31], { heads: 2, size: 16 }),
  attentionCase([65, 3, 63, 1, 65, 63], { heads: 2, size: 16, causal: true, dropout: { rate: 0.3, key: 1 } }),
];
for (const cpu of [true, false]) {
  const fields = { bindingLimit: 40_000, kernels: chooseKernels(device.adapter, cpu) };
  for (const one of SPLIT_CASES)
    test(`${one.name}, split to fit a binding, ${cpu ? 'CPU' : 'GPU'} style`, () =>
      withFields(device, fields, () => check(device, one)));
}

test('an embedding table with too many rows for a binding', () => {
  const one = OTHER_CASES.find(({ name }) => name === 'embedding 3 rows of 772');
  return withFields(device, { bindingLimit: 16_384 }, () => check(device, one));
});

test('logits and their gradient for 700 tokens of 50,257 words, past the real binding limit', async () => {
  const [tokens, words, width] = [700, 50_257, 8];
  const [x, table] = [random.uniform(tokens * width), random.uniform(words * width)];
  const labels = range(tokens).map(() => random.below(words));
  const [lastLogits, dx] = await scope(device, () => {
    const input = variable(tensor(device, x, [tokens, width]));
    const logits = () => matmul(input, tensor(device, table, [words, width]), { form: 'nt' });
    backward(device, () => crossEntropy(logits(), labels));
    return Promise.all([
      logits()
        .rows(tokens - 1, 1)
        .read(),
      input.grad.read(),
    ]);
  });
  const logitsOf = (row) =>
    range(words).map((word) =>
      range(width).reduce((total, j) => total + x[row * width + j] * table[word * width + j], 0),
    );
  assertClose(lastLogits, logitsOf(tokens - 1), 1e-5);
  for (const row of [0, 666, 667, 668, tokens - 1]) {
    const weights = logitsOf(row).map(Math.exp);
    const total = weights.reduce((a, b) => a + b);
    const want = range(width).map(
      (j) =>
        (weights.reduce((sum, weight, word) => sum + weight * table[word * width + j], 0) / total -
          table[labels[row] * width + j]) /
        tokens,
    );
    assertClose(dx.subarray(row * width, (row + 1) * width), want, 1e-4, `row ${row}`);
  }
});

test('layernorm on more rows than a grid dimension has workgroups', () =>
  check(device, { ...layerNormCase([65_537, 8]), tolerance: 5e-5 }));

// Neighbouring f32 values near 1000 are 6e-5 apart, which is 6e-4 of the spread.
test('layernorm on rows of 1000 ± 0.1', () =>
  check(device, { ...layerNormCase([3, 769], { fill: (value) => 1000 + 0.1 * value }), tolerance: 6e-4 }));

for (const form of ['nn', 'nt', 'tn']) {
  for (const shape of [
    [8256, 4, 4],
    [4, 8256, 4],
    [4, 4, 8256],
  ])
    test(`matmul.${form} ${shape}, longer than a texture`, () => check(device, matmulCase(form, shape)));
}

test('attention over 769 tokens', () => check(device, attentionCase([769], { heads: 1, size: 1, causal: true })));

test('4 x 4 products and transposes agree with wgpu-matrix', async () => {
  // wgpu-matrix stores columns, so to it our A·B is B·A.
  for (const _ of range(8)) {
    const [a, b] = [random.uniform(16), random.uniform(16)];
    const wanted = {
      nn: mat4.multiply(b, a),
      nt: mat4.multiply(mat4.transpose(b), a),
      tn: mat4.multiply(b, mat4.transpose(a)),
    };
    for (const [form, want] of Object.entries(wanted)) {
      assertClose(
        await scope(device, () => matmul(tensor(device, a, [4, 4]), tensor(device, b, [4, 4]), { form }).read()),
        want,
        1e-6,
        form,
      );
    }
  }
});

test('dropout keeps its share, and masks with neighbouring keys are independent', async () => {
  const count = 100_000;
  const ones = new Float32Array(count).fill(1);
  const [a, b] = await scope(device, () =>
    Promise.all([1, 2].map((key) => dropout(tensor(device, ones), { rate: 0.25, key }).read())),
  );
  const share = (holds) => range(count).filter(holds).length / count;
  assert.equal([...new Set(a)].sort(), [0, Math.fround(4 / 3)]);
  assertClose(
    [share((i) => a[i]), share((i) => a[i] && b[i]), share((i) => a[i] && b[i + 1])],
    [0.75, 0.5625, 0.5625],
    0.01,
  );
});

test('a zero vector gives the hinge-cosine loss a finite value', async () => {
  assert.is((await scope(device, () => hingeCosine(tensor(device, [0, 0, 1, 2], [2, 2]), [true]).read()))[0], 1);
});

test('an id that is missing, fractional, negative or past the table is an error', () => {
  scope(device, () => {
    for (const id of [undefined, null, Number.NaN, 1.5, -1, 5, 2 ** 31, 2 ** 32]) {
      assert.throws(
        () => embedding({ table: noise(5, 4), ids: [0, id] }),
        /embedding: .* at position 1 is not an index from 0 to 4/,
      );
      assert.throws(() => crossEntropy(noise(2, 5), [0, id]), /crossEntropy: .* at position 1/);
    }
    assert.throws(() => tensor(device, [undefined], [1], 'u32'), /flat array of numbers, but is \[undefined\]/);
  });
});

test('a shape error names the op and the shapes', () => {
  scope(device, () => {
    assert.throws(() => matmul(noise(2, 3), noise(4, 5)), /matmul\.nn: .* a \[2, 3\], b \[4, 5\]/);
    assert.throws(
      () => matmul(noise(2, 3), noise(5, 3), { form: 'nt', bias: noise(3) }),
      /matmul\.nt: the bias must be \[5\].* bias \[3\]/,
    );
    assert.throws(() => add(noise(2, 3), noise(3, 2)), /add: .* a \[2, 3\], b \[3, 2\]/);
    assert.throws(() => reshape(noise(2, 3), [7]), /reshape: \[7\] .* x \[2, 3\]/);
    assert.throws(() => layerNorm(noise(2, 3), noise(4), noise(3)), /layerNorm: .* x \[2, 3\], weight \[4\]/);
    assert.throws(
      () => attention(noise(4, 12), packSequences(device, [2, 3]), { heads: 2 }),
      /attention: .* qkv \[4, 12\]/,
    );
    assert.throws(() => crossEntropy(noise(2, 3), [0]), /crossEntropy: .* logits \[2, 3\]/);
    assert.throws(() => hingeCosine(noise(3, 3), [true]), /hingeCosine: .* x \[3, 3\]/);
  });
});

test.run();
