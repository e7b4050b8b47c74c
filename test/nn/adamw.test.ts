import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { withGuards } from '../../src/bench/guards';
import { AdamW } from '../../src/nn/adamw';
import { Parameters } from '../../src/nn/parameters';
import { Random } from '../../src/nn/random';
import { range } from '../../src/numbers';
import { assertClose, assertSameBits } from '../support/assert';
import { testDevice, withFields } from '../support/suite';

const device = await testDevice();
const random = new Random('adamw');
const ifHalf = device.supports('f16') ? test : test.skip;

function setUp(precision, options) {
  const parameters = new Parameters(device, { precision, trainable: true });
  const weights = [
    parameters.add('matrix', [65, 769], 'matrix'),
    parameters.add('embedding', [63, 3], 'embedding'),
    parameters.add('bias', [1], 'bias'),
  ];
  const values = weights.map((weight) => random.uniform(weight.size));
  for (const [i, weight] of weights.entries()) weight.write(values[i]);
  parameters.changed();
  const optimizer = new AdamW(parameters, options);
  const step = (gradients, lr = 1e-2) => {
    for (const [i, gradient] of gradients.entries()) {
      weights[i].grad.write(gradient);
      weights[i].hasGrad = true;
    }
    optimizer.step(lr);
    return optimizer.status();
  };
  return { weights, values, step };
}

/** Algorithm 2 of Loshchilov and Hutter in float64, with clipping as in PyTorch's clip_grad_norm_. */
async function followsThePaper(precision, lossScale) {
  const options = { beta1: 0.8, beta2: 0.99, eps: 1e-6, weightDecay: 0.5, clipNorm: 3, lossScale };
  const { weights, values, step } = setUp(precision, options);
  const [w, m, v] = [
    values.map((list) => Array.from(list)),
    ...range(2).map(() => values.map((list) => Array(list.length).fill(0))),
  ];
  for (const t of [1, 2, 3, 4]) {
    // Odd steps are clipped. In the last, the bias is given no gradient.
    const gradients = values.slice(0, t < 4 ? 3 : 2).map((list) => random.uniform(list.length, t % 2 ? 1 : 0.001));
    const norm = Math.sqrt(gradients.flatMap((list) => [...list]).reduce((total, g) => total + g * g, 0));
    const status = await step(gradients.map((list) => list.map((g) => g * lossScale)));
    assertClose([status.norm], [norm], 1e-5, 'norm');
    for (const [i, list] of w.entries()) {
      for (const j of list.keys()) {
        const g = (gradients[i]?.[j] ?? 0) * Math.min(1, 3 / (norm + 1e-6));
        m[i][j] = 0.8 * m[i][j] + 0.2 * g;
        v[i][j] = 0.99 * v[i][j] + 0.01 * g * g;
        list[j] -=
          1e-2 *
          (m[i][j] / (1 - 0.8 ** t) / (Math.sqrt(v[i][j] / (1 - 0.99 ** t)) + 1e-6) + (i < 2 ? 0.5 : 0) * list[j]);
      }
    }
  }
  for (const [i, weight] of weights.entries()) assertClose(await weight.read(), w[i], 1e-6, `weight ${i}`);
  if (precision === 'f16') assertClose(await weights[0].half.read(), w[0], 2 ** -11, 'f16 copy');
}

test('four steps match float64', () => withGuards(device, () => followsThePaper('f32', 1)));
test('the same when the flat buffers exceed a binding', () =>
  withFields(device, { bindingLimit: 40_000 }, () => followsThePaper('f32', 1)));
ifHalf('the same with a loss scale, keeping the f16 copy', () =>
  withGuards(device, () => followsThePaper('f16', 1024)),
);

for (const precision of ['f32', 'f16']) {
  (precision === 'f32' ? test : ifHalf)(
    `one NaN, then one infinity, skips the step and lowers the loss scale, in ${precision}`,
    async () => {
      const { weights, values, step } = setUp(precision, { lossScale: 64 });
      const gradients = (planted) =>
        values.map((list, i) => random.uniform(list.length).with(list.length >> 1, i ? 0 : planted));
      for (const [planted, scale] of [
        [Number.NaN, 32],
        [Number.POSITIVE_INFINITY, 16],
        [Number.NEGATIVE_INFINITY, 8],
        [3e38, 4],
      ]) {
        const { skipped, lossScale, correction1 } = await step(gradients(planted));
        assert.equal([skipped, lossScale, correction1], [1, scale, 0]);
        for (const [i, weight] of weights.entries()) assertSameBits(await weight.read(), values[i]);
      }
      assert.is((await step(gradients(1))).skipped, 0);
      assertClose([Math.abs((await weights[0].read())[0] - values[0][0])], [1e-2], 0.03, 'the first real step');
    },
  );
}

ifHalf('the loss scale doubles after 500 good steps', async () => {
  const parameters = new Parameters(device, { precision: 'f16', trainable: true });
  parameters.add('bias', [1], 'bias').write([0]);
  const optimizer = new AdamW(parameters, { lossScale: 4 });
  for (const _ of range(499)) optimizer.step(0);
  assert.is((await optimizer.status()).lossScale, 4);
  optimizer.step(0);
  assert.is((await optimizer.status()).lossScale, 8);
});

test.run();
