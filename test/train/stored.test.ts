// Runs that the first release wrote, against what it predicted from them. test/fixtures/make_runs.mjs made both.

import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { openCheckpoint } from '../../src/models/checkpoint';
import { diskStore } from '../../src/node/disk';
import { openRun } from '../../src/node/runs';
import { gcre } from '../../src/tasks/gcre/task';
import { train } from '../../src/train/train';
import { assertClose } from '../support/assert';
import { jsonLines } from '../support/command';
import { newFolder, testDevice, tinyPath, withFields } from '../support/suite';

const device = await testDevice();
const ADDED_SINCE = { headRows: 1, stagesHeads: false };
const folderOf = (name) => join('test', 'fixtures', 'runs', name);
const read = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

for (const name of ['lora', 'gcre', 'unfinished']) {
  test(`${name} predicts as it did`, async () => {
    const { rows, predictions } = read(folderOf(name), 'expected.json');
    const got = await (await (await openRun(folderOf(name))).load(device, { precision: 'f32' })).predict(rows);
    if (name !== 'lora') return assert.equal(got, predictions);
    assertClose(
      ...[got, predictions].map((list) => list.flatMap(({ probabilities }) => Object.values(probabilities))),
      1e-5,
    );
  });
}

test('the unfinished one goes on as it did, with its own kernels if this is its adapter', async () => {
  const out = newFolder();
  cpSync(folderOf('unfinished'), out, { recursive: true });
  const [{ rows, losses }, began] = [read(out, 'expected.json'), read(out, 'run.json')];
  const options = {
    checkpoint: await openCheckpoint(diskStore(tinyPath('gpt2'))),
    data: { train: rows, valid: rows },
    store: diskStore(out),
  };
  const { kernels } = await withFields(device, { kernels: device.kernels }, () => train(device, gcre, options));
  const same = began.adapter.name === device.name && began.adapter.driver === device.driver;
  assert.equal(
    ...[kernels, same ? { ...began.kernels, ...ADDED_SINCE } : device.kernels].map((choice) =>
      JSON.parse(JSON.stringify(choice)),
    ),
  );
  assertClose(
    jsonLines(readFileSync(join(out, 'log.jsonl'), 'utf8')).map(({ loss }) => loss),
    losses,
    1e-4,
  );
  await (await openRun(out)).load(device);
});

test.run();
