// Damaged checkpoints and failures in the middle of a run. test/endurance.mjs has the trials that are too slow for here.

import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError, RunError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readPytorch } from '../../src/formats/pytorch';
import { openCheckpoint } from '../../src/models/checkpoint';
import { openDevice } from '../../src/node/device';
import { openRun } from '../../src/node/runs';
import { cort } from '../../src/tasks/cort/task';
import { gcre } from '../../src/tasks/gcre/task';
import { train } from '../../src/train/train';
import { assertRejects, assertSameBits } from '../support/assert';
import { memoryStore, testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();
const row = {
  sentence: 'Go beats Ruby.',
  target1: 'Go',
  target2: 'Ruby',
  label: 'better',
  relations: [{ targets: ['Go', 'Ruby'], aspect: null }],
};
const data = { train: [row, { ...row, label: 'worse' }], valid: [row] };

const onlyInputErrors = (error) => assert.instance(error, InputError, error.stack);

for (const [name, task] of [
  ['bert', cort],
  ['roberta', cort],
  ['xlnet', cort],
  ['gpt2', gcre],
]) {
  test(`${name}: a changed configuration is refused, or accepted, before any memory is taken`, async () => {
    const files = ['config.json', 'model.safetensors', 'tokenizer.json'].map((file) => [
      file,
      readFileSync(`${tinyPath(name)}/${file}`),
    ]);
    const config = JSON.parse(files[0][1]);
    const values = fc.constantFrom(null, -1, 0, 1, 1.5, 7, 1024, 2 ** 24, 2 ** 53, 1e308, '', '../x', true, [], {});
    const accepted = new Error('accepted');
    const onProgress = () => {
      throw accepted;
    };
    const before = device.pool.peakBytes;
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...Object.keys(config)), values, async (key, value) => {
        const folder = memoryStore(
          new Map([...files, ['config.json', Buffer.from(JSON.stringify({ ...config, [key]: value }))]]),
        );
        const start = async () =>
          train(device, task, { checkpoint: await openCheckpoint(folder), data, store: memoryStore(), onProgress });
        await start().catch((error) => error === accepted || onlyInputErrors(error));
      }),
      { seed: 1, numRuns: 150 },
    );
    assert.is(device.pool.peakBytes, before);
  });
}

for (const file of ['zip.bin', 'legacy.bin', 'protocol-4.bin']) {
  test(`${file} with changed bytes gives small tensors or an input error`, () => {
    const original = readFileSync(`test/fixtures/${file}`);
    const edit = fc.tuple(fc.nat(original.length - 1), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0xff)));
    return fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 4 }), async (edits) => {
        const bytes = Uint8Array.from(original);
        for (const [at, value] of edits) bytes[at] = value;
        const readAll = async () => {
          for (const { read } of (await readPytorch(sourceOf(file, bytes))).tensors.values())
            assert.ok((await read()).length <= original.length);
        };
        await readAll().catch(onlyInputErrors);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
}

const settings = { epochs: 3, batchSize: 1, checkpointMinutes: 0, precision: 'f32' };
const run = async (on, store, onProgress) =>
  train(on, cort, { checkpoint: await tiny('bert'), data, store, settings, onProgress });
const unbroken = memoryStore();

const FAILURES = {
  'a lost device': [({ gpu }) => gpu.destroy(), /lost.*--resume/s],
  'running out of memory': [({ pool }) => Object.assign(pool, { maxBufferSize: 256 }), /out of memory.*--max-tokens/],
};
for (const [name, [cause, cure]] of Object.entries(FAILURES)) {
  test(`${name} gives the cure, and the run resumes to the same bits`, async () => {
    if (!unbroken.files.size) await run(device, unbroken);
    const [failing, store] = [await openDevice({ tuned: false }), memoryStore()];
    await assertRejects(
      () => run(failing, store, ({ kind, step }) => kind === 'step' && step === 3 && cause(failing)),
      cure,
      RunError,
    );
    failing.destroy();
    await run(device, store);
    assertSameBits(store.files.get('model.safetensors'), unbroken.files.get('model.safetensors'));
  });
}

test('odd texts each get an answer, in their place', async () => {
  const predictor = await (await openRun(unbroken, cort)).load(device);
  const texts = [
    '',
    '😀😀',
    '这个更好',
    `${'word '.repeat(200_000)}Go beats Ruby`,
    'x'.repeat(1e6),
    '[MASK] [SEP] [CLS]',
    '\ud800',
    row.sentence,
  ];
  const rows = texts.map((sentence) => ({ ...row, sentence }));
  const answers = await predictor.predict(rows);
  assert.is(answers.length, rows.length);
  for (const [i, { score, truncated }] of answers.entries()) {
    assert.ok(Math.abs(score - (await predictor.predict([rows[i]]))[0].score) < 1e-3);
    assert.is(truncated, i === 3);
  }
});

test.run();
