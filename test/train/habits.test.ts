// Early stopping, validation by steps, schedules, curves, and runs side by side. The task is a user's own.

import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { diskStore, linear, mean, pow, TrainSettings, train } from '../../src/index';
import { range } from '../../src/numbers';
import { Schedule } from '../../src/train/schedule';
import { assertClose, assertRejects } from '../support/assert';
import { assertRefused, json, versus } from '../support/command';
import { memoryStore, newFolder, testDevice, tiny } from '../support/suite';

const device = await testDevice();
const checkpoint = await tiny('bert');

/** Its validation error is read from a list. */
const scripted = (errors) => ({
  name: 'scripted',
  schema: TrainSettings,
  selectBy: 'error',
  lowerIsBetter: true,
  defaults: () => ({ epochs: 20, lr: 1e-3, batchSize: 2 }),
  build(parameters, architecture) {
    const { backbone } = parameters.pretrained(() => architecture.build(parameters));
    const head = linear(parameters, 'head', architecture.hiddenSize, 1);
    return {
      encode: ({ id }) => ({ ids: [id], tokens: 1, terms: 1, truncated: false }),
      loss: (examples) => mean(pow(head(backbone(examples), { dtype: 'f32' }), 2)),
      predict: async (examples) => examples.map(() => ({})),
    };
  },
  score: () => ({ error: errors.shift() }),
});
const rows = range(10).map((id) => ({ id }));
const run = (errors, settings, store = memoryStore(), hooks = {}) =>
  train(device, scripted(errors), { checkpoint, data: { train: rows, valid: rows }, store, settings, ...hooks });

test('patience finishes the run properly, with the best model, and a tie is no improvement', async () => {
  const store = memoryStore();
  const result = await run([5, 3, 4, 2, 2, 6, 1], { validateEvery: 3, patience: 2, checkpointMinutes: 0 }, store);
  assert.equal(
    [result.validations.map(({ step }) => step), result.best.step, result.steps, result.stoppedEarly],
    [[3, 6, 9, 12, 15, 18], 15, 18, true],
  );
  assert.equal(
    ['result.json', 'model.safetensors', 'checkpoint.safetensors'].map((file) => store.files.has(file)),
    [true, true, false],
  );
  assert.match(store.files.get('curves.svg').toString(), 'Validation error: 2.000 at step 15');
});

test('the last step is validated too, and a resumed run draws the same curves', async () => {
  const settings = { maxSteps: 7, validateEvery: 3 };
  const [whole, parts, controller] = [memoryStore(), memoryStore(), new AbortController()];
  assert.equal(
    (await run([3, 2, 1], settings, whole)).validations.map(({ step }) => step),
    [3, 6, 7],
  );
  const onProgress = ({ step }) => step === 4 && controller.abort(new Error('stop'));
  await assertRejects(() => run([3], settings, parts, { signal: controller.signal, onProgress }), /stop/);
  await run([2, 1], settings, parts);
  assert.is(...[parts, whole].map(({ files }) => files.get('curves.svg').toString()));
  assert.is(/<polyline points="(.*?)"/.exec(whole.files.get('curves.svg'))[1].split(' ').length, 7);
});

test('a run that dies after saving a better model resumes knowing of it', async () => {
  const [store, controller, settings] = [memoryStore(), new AbortController(), { maxSteps: 9, validateEvery: 1 }];
  const onProgress = ({ step }) => step === 2 && controller.abort(new Error('stop'));
  await assertRejects(() => run([3, 4], settings, store, { signal: controller.signal, onProgress }), /stop/);
  const die = ({ kind, step }) => {
    if (kind === 'step' && step === 4) throw new Error('killed');
  };
  await assertRejects(() => run([4, 1], settings, store, { onProgress: die }), /killed/);
  assert.is((await run([5], { patience: 1 }, store)).best.step, 3);
});

test('each schedule follows its warm-up', () => {
  const rates = (schedule) =>
    range(6).map((i) =>
      new Schedule(rows, TrainSettings.parse({ lr: 1, maxSteps: 6, warmup: 1 / 3, schedule })).learningRate(i + 1),
    );
  assertClose(rates('constant'), [0.5, 1, 1, 1, 1, 1], 1e-12);
  assertClose(rates('linear'), [0.5, 1, 1, 0.75, 0.5, 0.25], 1e-12);
  assertClose(rates('cosine'), [0.5, 1, 1, 0.853553, 0.5, 0.146447], 1e-6);
});

test('versus runs shows the settings that differ, for finished and unfinished runs of any release', async () => {
  const folder = newFolder();
  await run([3], { maxSteps: 2 }, diskStore(join(folder, 'a')));
  await run([1, 2], { maxSteps: 9, validateEvery: 1, patience: 1 }, diskStore(join(folder, 'b')));
  assert.equal(
    (await json('runs', folder)).map(({ state, best, settings }) => [state, best.scores.error, settings]),
    [
      ['finished', 3, { maxSteps: 2, validateEvery: null, patience: null }],
      ['stopped early', 1, { maxSteps: 9, validateEvery: 1, patience: 1 }],
    ],
  );
  assert.match(
    (await versus(['runs', join(folder, 'a'), join(folder, 'b')])).stdout,
    /^error +3\.000 +1\.000$.*^maxSteps +2 +9$/ms,
  );
  assert.ok((await json('runs', 'test/fixtures/runs')).some(({ state, steps }) => state === 'unfinished' && steps > 0));
  await assertRefused(['runs', newFolder()], /holds no run/);
});

test.run();
