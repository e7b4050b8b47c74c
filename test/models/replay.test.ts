// Replaying one block's recording for every layer gives the bits that running each layer's ops does.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { backward, scope } from '../../src/autograd/tape';
import { chooseKernels } from '../../src/gpu/choice';
import { profile } from '../../src/gpu/profiler';
import { architectureOf } from '../../src/models/checkpoint';
import { generate } from '../../src/models/decoding';
import { Parameters } from '../../src/nn/parameters';
import { Random } from '../../src/nn/random';
import { range } from '../../src/numbers';
import { mul } from '../../src/ops/core/elementwise';
import { mean } from '../../src/ops/core/reductions';
import { testDevice, withFields } from '../support/suite';

const device = await testDevice();
if (device.cpu) device.kernels = chooseKernels(device.adapter, false);

const CONFIGS = {
  bert: { vocab_size: 50, hidden_size: 16, num_hidden_layers: 4, num_attention_heads: 2, intermediate_size: 16 },
  gpt2: { vocab_size: 50, n_embd: 16, n_layer: 4, n_head: 2, n_inner: 16 },
  xlnet: { vocab_size: 50, d_model: 16, n_layer: 4, n_head: 2, d_head: 8, d_inner: 16 },
};
const batchOf = (...lengths) =>
  lengths.map((length, i) => ({
    ids: range(length).map((at) => (7 * at + i) % 50),
    types: range(length).map((at) => at % 2),
  }));

/** What `work` gives for a fresh model, and how many ops ran on the host to give it. */
async function outcome(replays, family, options, work) {
  const architecture = architectureOf({ model_type: family, ...CONFIGS[family] }, family);
  const parameters = new Parameters(device, options);
  const model = parameters.pretrained(() => architecture.build(parameters));
  parameters.initialize(new Random('weights'));
  // LoRA's B starts at zero, which would hide A.
  for (const weight of parameters.tensors) weight.write(new Random(weight.offset).uniform(weight.size, 0.3));
  parameters.changed();
  const { pipelines } = device;
  let launches = 0;
  const get = (...given) => ++launches && Object.getPrototypeOf(pipelines).get.apply(pipelines, given);
  pipelines.get = get;
  try {
    return {
      result: await withFields(device, { replays }, () => work({ ...model, parameters, architecture })),
      launches,
    };
  } finally {
    delete pipelines.get;
    parameters.dispose();
  }
}

async function assertSameBits(...given) {
  const [eager, replayed] = [await outcome(false, ...given), await outcome(true, ...given)];
  assert.equal(replayed.result, eager.result);
  return replayed.launches / eager.launches;
}

/** Two backward passes of different lengths, each of which goes through the model twice. */
async function gradients({ backbone, parameters }) {
  const random = new Random('dropout');
  const losses = [];
  for (const batch of [batchOf(3, 9), batchOf(5, 1, 20)]) {
    const loss = () => mean(mul(backbone(batch, { random }), backbone(batch, { random, rows: [2] })));
    losses.push(await scope(device, () => backward(device, loss).read()));
  }
  const grads = await Promise.all(parameters.tensors.flatMap(({ grad }) => grad?.read() ?? []));
  assert.ok(grads.every((grad) => grad.some(Boolean) && grad.every(Number.isFinite)));
  return [losses, grads];
}

const HALF = device.supports('f16') ? 'f16' : 'f32';
for (const [family, options] of [
  ['bert', { precision: HALF }],
  ['bert', { lora: { rank: 4, alpha: 8, firstBlock: 1 } }],
  ['gpt2', {}],
  ['xlnet', {}],
])
  test(`training ${family} ${JSON.stringify(options)}`, async () => {
    await assertSameBits(family, { trainable: true, ...options }, gradients);
  });

test('inference takes under half as many ops', async () => {
  const share = await assertSameBits('bert', {}, ({ backbone }) =>
    Promise.all([scope(device, () => backbone(batchOf(3, 9)).read())]),
  );
  assert.ok(share < 0.5);
});

test('decoding', async () => {
  await assertSameBits('gpt2', {}, async ({ addHead, ...decoder }) => {
    const logits = [];
    const prompts = batchOf(3, 9).map(({ ids }) => ids);
    await generate({ ...decoder, head: addHead() }, prompts, {
      maxNewTokens: 4,
      onLogits: (x) => logits.push(x.read()),
    });
    return Promise.all(logits);
  });
});

test('a profile has the same dispatches, in the same layers', async () => {
  await assertSameBits('gpt2', { trainable: true }, async ({ backbone }) => {
    const samples = await profile(device, () => backward(device, () => mean(backbone(batchOf(3, 9)))).dispose());
    const sections = samples.map(({ phase, layer }) => `${phase} ${layer ?? ''}`.trim());
    const layers = (phase) => range(4).map((layer) => `${phase} ${layer}`);
    assert.equal(
      [...new Set(sections)],
      ['forward', ...layers('forward'), 'backward', ...layers('backward').reverse()],
    );
    return samples.map(({ kernel, shape, flops }, i) => [kernel, shape, flops, sections[i]]);
  });
});

test.run();
