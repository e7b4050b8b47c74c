// The tiny checkpoints against transformers. weights/reference/make_tiny.py made every expected value here.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { loadWeights } from '../../src/models/checkpoint';
import { languageLoss } from '../../src/models/loss';
import { AdamW } from '../../src/nn/adamw';
import { Parameters, sliceOf } from '../../src/nn/parameters';
import { range } from '../../src/numbers';
import { takeStep } from '../../src/train/step';
import { readInputs } from '../../src/verify/inputs';
import { verify } from '../../src/verify/verify';
import { assertClose } from '../support/assert';
import { readTensors, testDevice, tiny, tinyPath, withFields } from '../support/suite';

const device = await testDevice();
const ifHalf = device.emulates ? () => {} : device.supports('f16') ? test : test.skip;

async function assertVerifies(name, options, file = 'reference.safetensors') {
  const reference = await readTensors(tinyPath(name), file);
  const { tensors, fault } = await verify(device, await tiny(name), reference, options);
  assert.equal(
    tensors.filter(({ passed }) => !passed),
    [],
  );
  assert.is(fault, undefined);
  return tensors;
}

async function trainTiny(name, precision, steps, optimizerOptions = {}) {
  const checkpoint = await tiny(name);
  const { batch } = await readInputs(
    await readTensors(tinyPath(name), 'reference.safetensors'),
    checkpoint.architecture,
  );
  const parameters = new Parameters(device, { precision, trainable: true });
  const { backbone, addHead } = checkpoint.architecture.build(parameters);
  const head = addHead();
  await loadWeights(parameters, checkpoint);
  const optimizer = new AdamW(parameters, { eps: 1e-6, weightDecay: 0.1, ...optimizerOptions });
  const results = await Promise.all(
    range(steps).map(() => takeStep(optimizer, batch, (part) => languageLoss(backbone, head, part), 1e-3, 4096)),
  );
  return { parameters, results, losses: results.map(({ loss }) => loss) };
}

/** Under an emulation, test/gpus/commands.test.ts has the first four, and mixed precision. */
const FAMILIES = [
  ...(device.emulates ? [] : ['bert', 'roberta', 'xlnet', 'gpt2']),
  'distilbert',
  'xlm-roberta',
  'llama',
  'llama-untied',
];
const natively = device.emulates ? () => {} : test;

for (const name of FAMILIES.slice(0, device.emulates ? -1 : undefined)) {
  test(`${name}: hidden states, logits, loss and every gradient`, async () => {
    const gradients = (await assertVerifies(name)).filter((tensor) => tensor.name.startsWith('grad.'));
    const stored = [...(await tiny(name)).weights.tensors.keys()];
    assert.is(gradients.length, stored.filter((weight) => !weight.endsWith('mask_emb')).length);
  });

  natively(`${name}: the same in parts of at most 20 tokens`, () => assertVerifies(name, { maxTokens: 20 }));

  natively(`${name}: the same when the tables exceed a binding`, () =>
    withFields(device, { bindingLimit: name.startsWith('llama') ? 2 ** 14 : 2 ** 15 }, () => assertVerifies(name)),
  );

  test(`${name}: ten AdamW steps`, async () => {
    const { parameters, results, losses } = await trainTiny(name, 'f32', 10);
    const { tensors } = await readTensors(tinyPath(name), 'adamw.safetensors');
    assertClose(losses, await tensors.get('losses').read(), 2e-4, 'losses');
    assertClose(
      results.map(({ gradNorm }) => gradNorm),
      await tensors.get('norms').read(),
      2e-4,
      'norms',
    );
    for (const slot of parameters.slots)
      assertClose(
        await sliceOf(slot).read(),
        await (tensors.get(slot.name) ?? tensors.get('lm_head.decoder.weight')).read(),
        2e-4,
        slot.name,
      );
  });

  if (/^(distilbert|xlm-roberta|llama-untied)$/.test(name)) continue;
  ifHalf(`${name}: mixed f16 follows the f32 loss curve`, async () => {
    const [full, half] = [await trainTiny(name, 'f32', 40), await trainTiny(name, 'f16', 40)];
    assert.ok(full.losses[39] < 0.7 * full.losses[0]);
    assert.not.equal(half.losses, full.losses);
    assertClose(half.losses, full.losses, 1e-3);
  });
}

ifHalf('a loss scale that overflows f16 falls until steps are taken', async () => {
  const { results, losses } = await trainTiny('bert', 'f16', 20, { lossScale: 2 ** 26 });
  const skips = results.findIndex(({ skipped }) => !skipped);
  assert.ok(skips > 0);
  assert.is(results[skips].lossScale, 2 ** (26 - skips));
  assert.ok(losses[skips] === losses[0] && losses[19] < losses[0]);
});

natively('RoBERTa with 512 tokens', () => assertVerifies('roberta', {}, 'longest.safetensors'));

test.run();
