// Every row of every table, on tiny models and the embedded sample.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { range } from '../../src/numbers';
import { interval } from '../../src/papers/report';
import { TABLES } from '../../src/papers/tables';
import { assertRefused, json, jsonLines, start, versus } from '../support/command';
import { newFolder, tinyPath } from '../support/suite';

const out = newFolder();
const [encoder, decoder] = ['bert', 'gpt2'].map((name) => ['--model', tinyPath(name)]);
const small = (table, folder = out, steps = 2) => [
  ...['reproduce', table, '--data', 'sample', '--out', folder, '--set', `maxSteps=${steps}`],
  ...(table === 'gcre-5' ? [] : encoder),
  ...(table.startsWith('gcre') ? [...decoder, '--set', 'maxOutput=12'] : []),
];

for (const [name, table] of Object.entries(TABLES)) {
  test(`${name}: every row but scikit-learn's trains and is scored`, async () => {
    const { rows, caveats } = await json(...small(name));
    assert.equal(
      rows.map(({ id, status }) => [id, status]),
      table.rows.map(({ id }) => [id, /^(?!Rule|Feature|RNN).*[A-Z]/.test(id) ? 'not yet run' : 'run']),
    );
    for (const { ours, paper, difference, interval } of rows.filter(({ status }) => status === 'run'))
      assert.ok(difference === ours[table.headline] - paper[table.headline] && interval[0] <= interval[1]);
    assert.match(caveats.join(' '), /in place of the paper's .* data set sample/);
  });
}

test('tables share their runs, and a finished table needs no GPU', async () => {
  // Eleven methods for CORT; five for GCRE, and the paper's four again with joined sentences; six other prompts; four classical baselines.
  assert.is(readdirSync(out).length, 11 + 5 + 4 + 6 + 4);
  const { stdout, stderr } = await versus(small('cort-3'));
  assert.equal([stderr, /\| RNN-Capsule \| run \| 0\.284 \|/.test(stdout)], ['', true]);
  const [original, reversed] = ['', '-reversed'].map((name) =>
    jsonLines(readFileSync(join(out, 'cort-bert-sample', `predictions${name}.jsonl`), 'utf8')),
  );
  assert.equal(
    reversed.map(({ label }) => label),
    original.map(({ label }) => ({ better: 'worse', worse: 'better' })[label] ?? label),
  );
});

test("a row's figure is what eval gives for its run", async () => {
  const { rows } = await json(...small('cort-4'), '--rows', 'prompt/bert/reversed');
  const { macroF1, accuracy } = await json('eval', join(out, rows[0].runs[0]), '--data', 'sample', '--swap');
  assert.equal([rows.length, rows[0].ours], [1, { accuracy, macroF1 }]);
});

test('shards counted from 0 or from 1 together make every seed, and the spread is theirs', async () => {
  const folder = newFolder();
  const seeds = [...small('cort-6', folder), '--rows', 'cort', '--seeds', '3'];
  const { stderr } = await versus([...seeds, '--shard', '1/2']);
  assert.match(stderr, /About .* of training:\n {2}cort-bert-sample: /);
  assert.equal(readdirSync(folder), ['cort-bert-sample', 'cort-bert-sample-seed-2']);
  assert.equal((await json(...seeds, '--shard', '0/2')).rows, (await json(...seeds, '--shard', '2/2')).rows);
  const [{ runs, ours, spread }] = (await json(...seeds, '--report')).rows;
  const scores = [];
  for (const run of runs) scores.push((await json('eval', join(folder, run), '--data', 'sample')).macroF1);
  const mean = (scores[0] + scores[1] + scores[2]) / 3;
  assert.ok(
    Math.abs(ours.macroF1 - mean) + Math.abs(spread - Math.hypot(...scores.map((score) => score - mean)) / Math.SQRT2) <
      1e-12,
  );
});

test('an interrupted table continues to the same predictions', async () => {
  const [broken, whole] = [newFolder(), newFolder()];
  const command = (folder) => [...small('cort-6', folder, 60), '--rows', 'cort'];
  const file = (folder, name) => readFileSync(join(folder, 'cort-bert-sample', name), 'utf8');
  const { child, done } = start(command(broken));
  const hasStepped = () =>
    readdirSync(broken, { recursive: true }).some((name) => name.endsWith('log.jsonl')) && file(broken, 'log.jsonl');
  while (child.exitCode === null && !hasStepped()) await sleep(5);
  child.kill('SIGINT');
  assert.is((await done).code, 130);
  assert.match((await versus(command(broken))).stderr, /Resuming after step/);
  await versus(command(whole));
  assert.is(file(broken, 'predictions.jsonl'), file(whole, 'predictions.jsonl'));
});

test('a run with other settings is never passed off as the row', async () => {
  await assertRefused(small('cort-6', out, 3), /cort-bert-sample was trained with maxSteps 2, not 3/);
  await assertRefused(
    ['reproduce', 'cort-6', '--data', 'sample', '--out', out, ...encoder],
    /set maxSteps=2, not unset/,
  );
  const folder = newFolder();
  await versus([...small('cort-6', folder), '--rows', 'cort', '--set', 'xi=0']);
  await assertRefused([...small('cort-6', folder), '--rows', 'cort'], /xi=0, not maxSteps=2/);
});

test("the verbalizer's rows are left out for an encoder with no masked-LM head", async () => {
  const { stdout } = await versus([...small('cort-6'), '--model', tinyPath('xlnet'), '--report']);
  assert.equal([/\| cort \|/.test(stdout), /verbalizer/.test(stdout)], [true, false]);
});

test('mistakes are refused', async () => {
  await assertRefused(
    [...small('cort-6'), '--rows', 'svm'],
    /No row is named "svm". There are cort, cort-verbalizer, without-module/,
  );
  await assertRefused([...small('cort-6'), ...decoder], /is a decoder, and none of these rows runs on one/);
  await assertRefused([...small('cort-6'), '--shard', '3/2'], /--shard takes I\/N/);
  await assertRefused(['reproduce', 'cort-9'], /cort-2, cort-3/);
});

test("the interval of a share is the normal one, and a sentence's rows count once", () => {
  const share = (indices) => indices.filter((i) => i % 400 < 200).length / indices.length;
  for (const copies of [1, 4]) {
    const [low, high] = interval(
      range(400 * copies).map((i) => ({ sentence: String(i % 400) })),
      share,
    );
    assert.ok(Math.abs(low - (0.5 - 1.96 / 40)) < 0.006 && Math.abs(high - (0.5 + 1.96 / 40)) < 0.006);
  }
});

test.run();
