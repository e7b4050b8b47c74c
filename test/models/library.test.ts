// A loaded model: its logits, segments, dropout, LoRA and saving.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { backward, scope } from '../../src/autograd/tape';
import { InputError } from '../../src/errors';
import { loadModel } from '../../src/models/load';
import { AdamW } from '../../src/nn/adamw';
import { Random } from '../../src/nn/random';
import { modelFolder } from '../../src/node/hub';
import { openRun } from '../../src/node/runs';
import { crossEntropy } from '../../src/ops/cross-entropy';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { editedModel } from '../support/files';
import { memoryStore, readTensors, testDevice, tinyPath } from '../support/suite';

const device = await testDevice();
const load = (folder, options) =>
  loadModel(
    device,
    typeof folder === 'string' ? modelFolder(tinyPath(folder)) : { ...folder, openModel: modelFolder },
    { precision: 'f32', ...options },
  );
const logitsOf = (model, ...args) => scope(device, () => model.logits(...args).read());

for (const name of ['bert', 'llama-untied'])
  test(`${name}: logits, with any segment ids, are transformers'`, async () => {
    const { tensors } = await readTensors(tinyPath(name), 'reference.safetensors');
    const firstRow = async (key, width = 1) => (await tensors.get(key)?.read())?.subarray(0, 19 * width);
    const sequence = { ids: await firstRow('input_ids'), types: await firstRow('token_type_ids') };
    const batch = [{ ids: Array.from(sequence.ids), types: sequence.types && Array.from(sequence.types) }];
    assertClose(await logitsOf(await load(name), batch), await firstRow('logits', 421), 2e-4);
  });

const BATCH = [
  [5, 6, 7, 8],
  [9, 10, 11],
];

test('dropout is on only with a generator, and follows its seed', async () => {
  const model = await load('bert', { trainable: true });
  const dropped = (seed) => logitsOf(model, BATCH, { random: new Random(seed) });
  assertSameBits(await dropped(1), await dropped(1));
  assert.not.equal(await dropped(1), await dropped(2));
  assertSameBits(await logitsOf(model, BATCH), await logitsOf(model, BATCH));
});

for (const [name, options] of [
  ['bert', { trainable: true }],
  ['bert', { lora: 4 }],
  ['distilbert', { lora: { rank: 4, alpha: 4 }, labels: ['no', 'yes'] }],
  ['llama', { trainable: true, labels: ['no', 'yes'] }],
  ['llama-untied', { lora: 4 }],
])
  test(`${name} ${JSON.stringify(options)}: what is trained and saved loads with the same logits`, async () => {
    const model = await load(name, options);
    const optimizer = new AdamW(model.parameters);
    const before = await logitsOf(model, BATCH);
    for (let step = 0; step < 3; step++) {
      scope(
        device,
        () => void backward(device, () => crossEntropy(model.logits(BATCH), options.labels ? [0, 1] : BATCH.flat())),
      );
      optimizer.step(0.01);
    }
    const [after, store] = [await logitsOf(model, BATCH), memoryStore()];
    assert.ok(after.some((value, i) => Math.abs(value - before[i]) > 0.01));
    await model.save(store);
    assert.is(store.files.has('model.safetensors'), !options.lora);
    const again = await load(store);
    assertClose(await logitsOf(again, BATCH), after, 1e-4);
    assert.equal(again.labels, options.labels);
    if (options.labels) assert.equal((await openRun(store)).settings.labels, options.labels);
    await assertRejects(() => model.save(store), /holds a model already/, InputError);
  });

test('mistakes throw at the call', async () => {
  const bare = await load(
    await editedModel('bert', { weight: (entry) => (entry.name.startsWith('cls') ? [] : entry) }),
  );
  assert.throws(() => bare.logits(BATCH), /has no head/);
  assert.throws(() => bare.forward([{ ids: [5, 6], types: [0] }]), /types of sequence 0 must be 2 whole numbers/);
  assert.throws(() => bare.forward(BATCH, { dropout: true }), /no option "dropout"/);
  await assertRejects(() => load('bert', { labels: ['a', 'a'] }), /labels must be/, InputError);
});

for (const [config, message] of [
  [{ rope_parameters: { rope_type: 'yarn', factor: 2 } }, /rope_type/],
  [{ partial_rotary_factor: 0.5 }, /partial_rotary_factor/],
  [{ hidden_act: 'gelu' }, /hidden_act/],
  [{ num_key_value_heads: 3 }, /num_key_value_heads/],
])
  test(`Llama refuses ${JSON.stringify(config)} by name`, () =>
    assertRejects(async () => load(await editedModel('llama', { config })), message, InputError));

test("an older config's rope_theta and rope_scaling mean what rope_parameters does", async () => {
  const logitsWith = async (config) => logitsOf(await load(await editedModel('llama', { config })), BATCH);
  const newer = await logitsWith({ rope_parameters: { rope_type: 'linear', factor: 2, rope_theta: 50 } });
  assertSameBits(
    await logitsWith({ rope_parameters: null, rope_theta: 50, rope_scaling: { type: 'linear', factor: 2 } }),
    newer,
  );
  assert.not.equal(await logitsWith({}), newer);
});

test.run();
