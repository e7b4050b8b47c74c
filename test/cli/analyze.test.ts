// analyze on tiny models that have learned a few sentences by heart.

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Papa from 'papaparse';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { assertRefused, fileWith, jsonLines, versus } from '../support/command';
import { newFolder, tinyPath } from '../support/suite';

const ROWS = [
  ['Go is faster than Ruby at sorting.', 'Go', 'Ruby', 'sorting', 'better'],
  ['=1+1 \x1b[2J\x9b <b>tea</b> is worse than coffee.', 'tea', 'coffee', '', 'worse'],
];
const table = (rows) => fileWith(Papa.unparse([['sentence', 'target1', 'target2', 'aspect', 'label'], ...rows]));
const runs = [];
for (const [task, model, file, ...more] of [
  ['cort', 'bert', table(ROWS), '--set', 'rename=0'],
  ['gcre', 'gpt2', table([...ROWS, ['Hello there.', '', '', '', '']]), '--set', 'maxOutput=32'],
]) {
  const out = join(newFolder(), task);
  await versus([
    'train',
    task,
    '--model',
    tinyPath(model),
    '--train',
    file,
    '--valid',
    file,
    '--out',
    out,
    '--epochs',
    '40',
    '--lr',
    '0.01',
    ...more,
  ]);
  runs.push(`--${task}`, out);
}
const analyze = async (args, options) => (await versus(['analyze', ...runs, ...args], options)).stdout;
const TEXT = `Hello there. ${ROWS[0][0]}\n${ROWS[1][0]}`;

test('a text gives its comparisons, and nothing for a sentence with none', async () => {
  const found = jsonLines(await analyze(['--text', TEXT, '--format', 'jsonl']));
  const span = (text) => ({ text, start: TEXT.indexOf(text), end: TEXT.indexOf(text) + text.length });
  assert.equal(
    found.map(({ document, sentence, targets, aspect, opinion }) => [document, sentence, ...targets, aspect, opinion]),
    ROWS.map(([sentence, a, b, aspect, label]) => [1, sentence, span(a), span(b), aspect ? span(aspect) : null, label]),
  );
});

test('no format lets an escape, a formula or markup through', async () => {
  const file = fileWith(JSON.stringify({ id: '=cmd\x1b]0;x\x07', text: TEXT }), 'reviews.jsonl');
  const outputs = {};
  for (const format of ['table', 'jsonl', 'csv', 'html']) {
    outputs[format] = await analyze([file, '--format', format]);
    assert.not.match(outputs[format], /[^\P{Cc}\n]/u, format);
  }
  assert.match(outputs.table, /Go +better +Ruby +sorting/);
  const [, , row] = Papa.parse(outputs.csv).data;
  assert.equal(
    [row[0].slice(0, 5), row[1].slice(0, 5), ...row.slice(2, 6)],
    ["'=cmd", "'=1+1", 'tea', 'coffee', '', 'worse'],
  );
  assert.match(outputs.html, '&#60;b&#62;<mark class="second">tea</mark>');
});

async function assertShardsAgree(...options) {
  const input = Array.from(
    { length: 150 },
    (_, i) => [ROWS[0][0], 'Hello there.', ROWS[1][0], `Ruby ${i} is faster than Go.`][i % 4],
  ).join('\n');
  const run = async (...args) => jsonLines(await analyze(['--format', 'jsonl', ...options, ...args], { input }));
  const whole = await run();
  const parts = [
    ...(await run('-', '--shard', '0/3')),
    ...(await run('--shard', '1/3')),
    ...(await run('--shard', '2/3')),
  ].sort((a, b) => a.document - b.document);
  assert.ok(whole.length >= 75 && whole.every(({ score }, i) => Math.abs(score - parts[i].score) < 1e-4));
  assert.equal(...[parts, whole].map((found) => found.map(({ score, ...rest }) => rest)));
}

test('the shards together give the unsharded answers', () => assertShardsAgree());
test('and so they do when relations are chosen by their probability', () => assertShardsAgree('--threshold', '0.3'));

test('nothing is certain enough for a threshold of 1, and one out of range is refused', async () => {
  assert.is(await analyze(['--text', TEXT, '--format', 'jsonl', '--threshold', '1']), '');
  await assertRefused(['analyze', '--text', TEXT, '--threshold', '20'], /threshold/);
});

test('with no runs named, the shipped adapters read text as people type it', async () => {
  const text =
    "Got it on Tuesday 📦. The Civic gets better mileage than the Corolla. I don't think the Model 3 is as comfortable as the BMW i4.";
  const found = jsonLines((await versus(['analyze', '--text', text, '--format', 'jsonl'])).stdout);
  const slice = ({ start, end }) => text.slice(start, end).replace(/^the /i, '');
  assert.equal(
    found.map(({ targets, opinion }) => [...targets.map(slice), opinion]),
    [
      ['Civic', 'Corolla', 'better'],
      ['Model 3', 'BMW i4', 'worse'],
    ],
  );
  assert.is(slice(found[0].aspect), 'mileage');
});

test('cort names the shipped adapter, unless a folder has that name', async () => {
  const input = 'sentence,target1,target2\nRust is faster than Python.,Python,Rust';
  assert.is(JSON.parse((await versus(['predict', 'cort', '-'], { input })).stdout).label, 'worse');
  const cwd = newFolder();
  mkdirSync(join(cwd, 'cort'));
  assert.match((await versus(['predict', 'cort', '-'], { input, cwd, code: 2 })).stderr, /cort has no config.json/);
});

test('mistakes are refused before the GPU starts', async () => {
  await assertRefused(['analyze', ...runs, 'nowhere.txt'], /There is no file/);
  await assertRefused(['analyze', ...runs, fileWith('a,b\n1,2\n')], /It has "a", "b".*--column/);
  await assertRefused(['analyze', ...runs, 'x', '--text', 'y'], /not both/);
  await assertRefused(['analyze', '--cort', runs[3], '--gcre', runs[3], '--text', 'y'], /holds a gcre model/);
});

test.run();
