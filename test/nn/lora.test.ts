// Adapters that versus trained, against what PEFT computed from them. test/fixtures/make_lora.py made both.

import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { backward, scope } from '../../src/autograd/tape';
import { InputError } from '../../src/errors';
import { readSafetensors } from '../../src/formats/safetensors';
import { profile } from '../../src/gpu/profiler';
import { loadWeights, openCheckpoint, restore } from '../../src/models/checkpoint';
import { isLora, Parameters, sliceOf } from '../../src/nn/parameters';
import { openDataset } from '../../src/node/datasets';
import { modelFolder } from '../../src/node/hub';
import { openRun } from '../../src/node/runs';
import { range, sum } from '../../src/numbers';
import { cort } from '../../src/tasks/cort/task';
import { gcre } from '../../src/tasks/gcre/task';
import { readRun } from '../../src/tasks/run';
import { train } from '../../src/train/train';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { editedModel } from '../support/files';
import { memoryStore, newFolder, readTensors, testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();
const fixture = (name) => join('test', 'fixtures', 'lora', name);

for (const name of ['bert', 'roberta', 'xlnet', 'gpt2']) {
  for (const [precision, tolerance] of [
    ['f32', 2e-4],
    ['f16', 2e-2],
  ].filter(([type]) => device.supports(type))) {
    test(`${name}, ${precision}: the output and the adapters' gradients are PEFT's, and so is the merged output`, async () => {
      const checkpoint = await tiny(name);
      const [{ tensors: want }, { tensors: stored }] = await Promise.all(
        ['peft', 'adapter_model'].map((file) => readTensors(fixture(name), `${file}.safetensors`)),
      );
      const firstBlock = name === 'gpt2' ? checkpoint.architecture.layers - 1 : 0;
      const parameters = new Parameters(device, {
        precision,
        trainable: true,
        lora: { rank: 3, alpha: 5, firstBlock },
      });
      const { backbone, addHead } = parameters.pretrained(() => checkpoint.architecture.build(parameters));
      const head = name === 'gpt2' ? addHead() : (states) => states;
      const adapters = parameters.slots.filter(isLora);
      const keyOf = (slot) => `base_model.model.${name === 'gpt2' ? slot.name : slot.name.replace(/^\w+\./, '')}`;
      await restore(new Map(adapters.map((slot) => [keyOf(slot), sliceOf(slot)])), name, (key) => stored.get(key));
      await loadWeights(
        parameters,
        checkpoint,
        parameters.slots.filter(({ fromBase }) => fromBase),
      );

      const [ids, output] = [[...(await want.get('ids').read())], await want.get('output').read()];
      const forward = () => head(backbone([{ ids }]));
      const got = await scope(device, () =>
        backward(device, forward, forward().write(range(output.length).map(Math.cos))).read(),
      );
      assertClose(got, output, tolerance, 'output');
      assert.is(adapters.length, want.size - 2);
      for (const slot of adapters)
        assertClose(
          await sliceOf(slot, slot.arena.grad).read(),
          await want.get(keyOf(slot)).read(),
          tolerance,
          slot.name,
        );
      assert.ok(
        parameters.slots.every(({ fromBase, arena }) => fromBase === !arena.grad),
        'a frozen weight has room for a gradient',
      );

      const [plain, run] = [new Parameters(device, { precision }), await openCheckpoint(modelFolder(fixture(name)))];
      const model = run.architecture.build(plain);
      await loadWeights(plain, run);
      const merged = () =>
        scope(device, () => (name === 'gpt2' ? model.addHead() : head)(model.backbone([{ ids }])).read());
      assertClose(await merged(), output, tolerance, 'merged output');
      assert.not.ok(
        (await profile(device, merged)).some(
          ({ kernel, shape }) => /^(matmul|cpu)\//.test(kernel) && /x[39]\b/.test(shape),
        ),
      );
    });
  }
}

for (const [task, name, own] of [
  [cort, 'roberta', {}],
  [gcre, 'gpt2', { maxOutput: 24, loraLayers: 1 }],
]) {
  const rows = (await task.read(await openDataset('sample', 'valid'), { labelled: true })).slice(0, 6);
  const settings = { lora: 3, loraAlpha: 5, lr: 0.02, epochs: 3, batchSize: 2, precision: 'f32', ...own };
  const run = async (store, hooks) =>
    train(device, task, {
      checkpoint: await tiny(name),
      data: { train: rows, valid: rows },
      store,
      settings,
      ...hooks,
    });

  test(`${task.name}: a run saves what PEFT loaded, keeps no frozen weight, resumes to the same bits, and opens again`, async () => {
    const [whole, broken, controller] = [memoryStore(), memoryStore(), new AbortController()];
    const { scores } = await run(whole);
    const onProgress = ({ step }) => step === 4 && controller.abort(new Error('stop'));
    await assertRejects(() => run(broken, { signal: controller.signal, onProgress }), /stop/);
    const namesIn = async (source) => [...(await readSafetensors(await source)).tensors.keys()];
    assert.equal(
      (await namesIn(broken.open('checkpoint.safetensors'))).filter((key) => !/lora_|cort\.|optimizer/.test(key)),
      [],
    );
    await run(broken);
    assertSameBits(broken.files.get('adapter_model.safetensors'), whole.files.get('adapter_model.safetensors'));

    assert.equal([...whole.files.keys()].sort(), [
      'adapter_config.json',
      'adapter_model.safetensors',
      'curves.svg',
      ...(task === cort ? ['head.safetensors'] : []),
      'log.jsonl',
      'result.json',
      'run.json',
    ]);
    const config = (bytes) => ({ ...JSON.parse(bytes), base_model_name_or_path: '' });
    assert.equal(
      config(whole.files.get('adapter_config.json')),
      config(readFileSync(join(fixture(name), 'adapter_config.json'))),
    );
    assert.equal(await namesIn(whole.open('adapter_model.safetensors')), [
      ...(await readTensors(fixture(name), 'adapter_model.safetensors')).tensors.keys(),
    ]);

    const losses = String(whole.files.get('log.jsonl'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).loss);
    assert.ok(sum(losses.slice(-3)) < sum(losses.slice(0, 3)));
    assert.equal(await (await (await openRun(whole, task)).load(device, { precision: 'f32' })).evaluate(rows), scores);
  });
}

test('a stored adapter opens, but not with another head or on other base weights', async () => {
  await (await openRun(fixture('bert'), cort)).load(device);
  const [base, run] = [newFolder(), newFolder()];
  cpSync(tinyPath('bert'), base, { recursive: true });
  cpSync(fixture('bert'), run, { recursive: true });
  const weights = readFileSync(join(base, 'model.safetensors'));
  const start = 8 + Number(weights.readBigUint64LE());
  for (let at = start; at < weights.length; at += 4) weights[at] ^= 1;
  writeFileSync(join(base, 'model.safetensors'), weights);
  cpSync(join(fixture('roberta'), 'head.safetensors'), join(run, 'head.safetensors'));
  await assertRejects(async () => (await openRun(run, cort)).load(device), /does not belong/, InputError);
  const config = JSON.parse(readFileSync(join(run, 'adapter_config.json')));
  writeFileSync(join(run, 'adapter_config.json'), JSON.stringify({ ...config, base_model_name_or_path: base }));
  await assertRejects(async () => (await openRun(run, cort)).load(device), /trained on other weights/, InputError);
});

test('one changed value in any weight of the base refuses the run, and its resuming', async () => {
  const [base, store, controller] = [await editedModel('bert'), memoryStore(), new AbortController()];
  const rows = (await cort.read(await openDataset('sample', 'valid'), { labelled: true })).slice(0, 2);
  const trainOn = async (folder, hooks) =>
    train(device, cort, {
      checkpoint: await openCheckpoint(folder),
      data: { train: rows, valid: rows },
      store,
      settings: { lora: 2, epochs: 2 },
      ...hooks,
    });
  const onProgress = ({ kind }) => kind === 'validation' && controller.abort(new Error('stop'));
  await assertRejects(() => trainOn(base, { signal: controller.signal, onProgress }), /stop/);
  const open = async (folder) => (await readRun(store, () => folder)).load(device);
  await open(await editedModel('bert', { weight: (entry) => ({ ...entry, name: entry.name.replace(/^bert\./, '') }) }));
  for (const part of [
    'word_embeddings.weight',
    '0.output.dense.weight',
    '1.output.LayerNorm.weight',
    'transform.dense.bias',
  ]) {
    const weight = (entry) =>
      entry.name.endsWith(part) ? { ...entry, values: entry.values.with(17, entry.values[17] + 1e-6) } : entry;
    const changed = await editedModel('bert', { weight });
    await assertRejects(() => open(changed), /trained on other weights/, InputError);
    await assertRejects(() => trainOn(changed), /Cannot resume.*weights .* have changed/, InputError);
  }
  await trainOn(base);
});

test.run();
