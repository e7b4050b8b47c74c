import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { withGuards } from '../../src/bench/guards';
import { InputError, RunError } from '../../src/errors';
import { chooseKernels, usableChoice } from '../../src/gpu/choice';
import { openCheckpoint } from '../../src/models/checkpoint';
import { openDataset } from '../../src/node/datasets';
import { openRun } from '../../src/node/runs';
import { range, sum } from '../../src/numbers';
import { cort } from '../../src/tasks/cort/task';
import { Schedule } from '../../src/train/schedule';
import { holdOut } from '../../src/train/split';
import { train } from '../../src/train/train';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { editedModel } from '../support/files';
import { memoryStore, testDevice, tiny, withFields } from '../support/suite';

const device = await testDevice();
const checkpoint = await tiny('bert');
const sample = await cort.read(await openDataset('sample', 'train'), { labelled: true });
const data = { train: sample.slice(0, 14), valid: sample.slice(14, 24) };
const SETTINGS = { epochs: 4, batchSize: 4, dropout: 0.1, precision: 'f32' };

async function run({ settings, store = memoryStore(), ...options } = {}) {
  const result = await train(device, cort, {
    checkpoint,
    data,
    store,
    settings: { ...SETTINGS, ...settings },
    ...options,
  });
  const log = store.files
    .get('log.jsonl')
    .toString()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return { result, store, log };
}

function assertSameRun(got, want) {
  for (const file of ['model.safetensors', 'log.jsonl'])
    assertSameBits(got.store.files.get(file), want.store.files.get(file), file);
  assert.equal(got.result.validations, want.result.validations);
}

/** Leaves in the store a run that was asked to stop during this step. */
async function stopped(step, settings) {
  const [store, controller] = [memoryStore(), new AbortController()];
  const onProgress = (progress) =>
    progress.kind === 'step' && progress.step === step && controller.abort(new Error('stop'));
  await assertRejects(() => run({ store, settings, onProgress, signal: controller.signal }), /stop/);
  return store;
}

const unbroken = await run();

test('a run logs each step, and saves the model that validation chose', async () => {
  const { result, store, log } = unbroken;
  assert.equal(
    log.map(({ step }) => step),
    range(16).map((i) => i + 1),
  );
  assert.equal([...store.files.keys()].sort(), [
    'config.json',
    'curves.svg',
    'log.jsonl',
    'model.safetensors',
    'result.json',
    'run.json',
    'tokenizer.json',
    'tokenizer_config.json',
  ]);
  assert.is(result.scores.macroF1, Math.max(...result.validations.map(({ scores }) => scores.macroF1)));
  assert.equal(
    await (await (await openRun(store, cort)).load(device, { precision: 'f32' })).evaluate(data.valid),
    result.scores,
  );
});

test('a tiny model learns its training rows', async () => {
  const { result } = await run({
    data: { train: data.train, valid: data.train },
    settings: { epochs: 60, lr: 3e-3, batchSize: 7, dropout: 0, rename: 0 },
  });
  assert.ok(result.scores.accuracy > 0.9, `accuracy ${result.scores.accuracy}`);
});

test('another seed gives another run', async () =>
  assert.not.equal((await run({ settings: { seed: 1 } })).log, unbroken.log));

test('stopping in the middle of the third epoch, before a validation or at the end, and resuming, gives the same bits', async () => {
  for (const step of [10, 8, 16]) assertSameRun(await run({ store: await stopped(step) }), unbroken);
});

(device.supports('f16') ? test : test.skip)('the same in f16', async () => {
  const settings = { precision: 'f16' };
  assertSameRun(
    await run({ store: await stopped(10, settings), settings: { precision: 'auto' } }),
    await run({ settings }),
  );
});

test('the same after a crash, from the last timed checkpoint or from none', async () => {
  for (const checkpointMinutes of [0, 10]) {
    const store = memoryStore();
    const onProgress = ({ kind, step }) => assert.ok(kind !== 'step' || step < 7, 'crash');
    await assertRejects(() => run({ store, settings: { checkpointMinutes }, onProgress }), /crash/);
    assert.is(store.files.has('checkpoint.safetensors'), checkpointMinutes === 0);
    await store.append('log.jsonl', '{"step":8,"lo');
    const resumed = await run({ store });
    assertSameRun(resumed, unbroken);
  }
});

test('the same when the host runs a step ahead, as on a GPU', () =>
  withFields(device, { cpu: !device.cpu }, async () =>
    assertSameRun(await run({ store: await stopped(10) }), unbroken),
  ));

test('a run resumes with the kernels that it began with', async () => {
  const store = await stopped(10);
  assertSameRun(
    await withFields(device, { kernels: chooseKernels(device.adapter, !device.cpu) }, () => run({ store })),
    unbroken,
  );
});

test('resuming with other settings, other data, a cut checkpoint or a later format is refused', async () => {
  const store = await stopped(3);
  await assertRejects(() => run({ store, settings: { batchSize: 5 } }), /batchSize was 4 and is now 5/, InputError);
  await assertRejects(() => run({ store, data: { ...data, train: data.train.toReversed() } }), /its data/, InputError);
  store.files.set('checkpoint.safetensors', store.files.get('checkpoint.safetensors').subarray(0, -1));
  await assertRejects(() => run({ store }), /checkpoint\.safetensors is truncated/, InputError);
  await store.write('run.json', JSON.stringify({ ...JSON.parse(store.files.get('run.json')), format: 2 }));
  await assertRejects(() => run({ store }), /format is 2.*newer versus/, InputError);
});

test('a run stored in format 1 predicts as it did, and resumes to the same model', async () => {
  const folder = 'test/fixtures/format-1';
  const store = memoryStore(new Map(readdirSync(folder).map((file) => [file, readFileSync(`${folder}/${file}`)])));
  const { rows, stopped, finished } = JSON.parse(store.files.get('expected.json'));
  const scores = async () =>
    (await (await (await openRun(store, cort)).load(device, { precision: 'f32' })).predict(rows)).map(
      ({ score }) => score,
    );
  assertClose(await scores(), stopped, 1e-4);
  const { steps } = await withFields(device, { kernels: device.kernels }, () =>
    train(device, cort, { checkpoint, data: { train: rows, valid: rows }, store }),
  );
  assert.is(steps, 6);
  assertClose(await scores(), finished, 1e-3);
});

test('a stored tile that lacks a setting of its kernel is not taken up', () => {
  const { kernels } = device;
  assert.equal(usableChoice(kernels, kernels).tiles.tiled, kernels.tiles.tiled);
  const { TILE_K, ...tiled } = kernels.tiles.tiled;
  const stale = { ...kernels, tiles: { ...kernels.tiles, tiled } };
  for (const stored of [stale, { ...kernels, products: { 'nt f32 short': stale } }])
    assert.is(usableChoice(stored, kernels), undefined);
});

test('a finished run is never trained over', () =>
  assertRejects(() => run({ store: unbroken.store }), /finished run/, InputError));

test('buffers full of NaN give the same bits, on sentences of 3 and 65 words', async () => {
  const rows = [3, 65].map((words) => ({ sentence: 'a '.repeat(words), target1: 'a', target2: 'b', label: 'worse' }));
  const options = { data: { train: rows, valid: rows }, settings: { epochs: 2 } };
  assertSameRun(await withGuards(device, () => run(options)), await run(options));
});

test('a loss that is not finite ends the run with the cure', async () => {
  const weight = (entry) =>
    entry.name.endsWith('0.output.dense.bias') ? { ...entry, values: entry.values.with(0, Number.NaN) } : entry;
  const broken = await openCheckpoint(await editedModel('bert', { weight }));
  await assertRejects(() => run({ checkpoint: broken }), /The loss is NaN at step 1\. .*--lr/, RunError);
});

test('memory and pipelines stay flat over 200 steps of varying length', async () => {
  const seen = [];
  const onProgress = ({ kind }) => kind === 'step' && seen.push([device.pool.bytes, device.pipelines.size]);
  await run({
    data: { train: sample, valid: data.valid },
    settings: { epochs: undefined, maxSteps: 200, batchSize: 8 },
    onProgress,
  });
  assert.is(seen.length, 200);
  assert.ok(seen[199][0] <= 1.05 * seen[49][0], `${seen[49][0]} bytes grew to ${seen[199][0]}`);
  assert.is(seen[199][1], seen[49][1]);
});

test('the rate rises then falls, and each epoch has every example once, in a new order', () => {
  const schedule = new Schedule(range(10), {
    batchSize: 4,
    epochs: 4,
    maxSteps: 10,
    lr: 8,
    warmup: 0.2,
    schedule: 'linear',
    seed: 0,
  });
  assertClose(
    range(schedule.steps).map((i) => schedule.learningRate(i + 1)),
    [4, 8, 8, 7, 6, 5, 4, 3, 2, 1],
    1e-12,
  );
  const epochs = [1, 4].map((first) => range(3).flatMap((i) => schedule.batch(first + i)));
  assert.not.equal(epochs[0], epochs[1]);
  for (const epoch of epochs) assert.equal(epoch.toSorted(), range(10));
});

test('a tenth of the sentences is held out whole, in whatever order they come', () => {
  const rows = range(50).flatMap((i) => [
    { sentence: `Sentence ${i}.`, i },
    { sentence: `sentence  ${i}`, i },
  ]);
  const held = (list) => holdOut(list).valid.map(({ i }) => i);
  assert.equal([held(rows).length, new Set(held(rows)).size, holdOut(rows).train.length], [10, 5, 90]);
  assert.is(sum(held(rows.toReversed())), sum(held(rows)));
  assert.throws(() => holdOut(rows.slice(0, 2)), /One sentence cannot be split/);
});

test.run();
