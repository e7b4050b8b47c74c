// analyze on tiny models that have learned a few sentences by heart.

import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import Papa from 'papaparse';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { range } from '../../src/numbers';
import { assertRefused, fileWith, jsonLines, start, versus } from '../support/command';
import { newFolder, tinyPath } from '../support/suite';

const ROWS = [
  ['Go is faster than Ruby at sorting.', 'Go', 'Ruby', 'sorting', 'better'],
  ['=1+1 \x1b[2J\x9b <x>tea</x> is worse than coffee.', 'tea', 'coffee', '', 'worse'],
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
  const file = fileWith(JSON.stringify({ id: '=cmd\u2028\x1b]0;x\x07', text: TEXT }), 'reviews.jsonl');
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
  assert.match(outputs.html, '&#60;x&#62;<mark class="rival">tea</mark>');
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

test('the shards together give the unsharded answers, when relations are chosen by their probability too', () =>
  assertShardsAgree('--threshold', '0.3'));

test('--out resumes after a kill, to the same file, with products and names', async () => {
  const padding = ' '.repeat(30_000);
  const rows = range(12).map((i) => [i % 2 ? 'Golang' : '', ROWS[i % 2][0] + padding]);
  const given = [
    fileWith(Papa.unparse([['item', 'text'], ...rows])),
    '--product-column',
    'item',
    '--names',
    fileWith('Golang, go'),
  ];
  const [whole, parts] = [newFolder(), newFolder()].map((folder) => join(folder, 'found.csv'));
  await analyze([...given, '--out', whole]);
  const { child, done } = start(['analyze', ...runs, ...given, '--out', parts]);
  const hasEntry = () => existsSync(`${parts}.progress`) && readFileSync(`${parts}.progress`, 'utf8').includes('\n');
  while (!hasEntry() && child.exitCode === null) await setTimeout(1);
  child.kill('SIGKILL');
  await done;
  assert.not.ok(existsSync(parts));
  assert.match((await versus(['analyze', ...runs, ...given, '--out', parts])).stderr, /Resuming.*12 comparisons/s);
  assert.is(...[parts, whole].map((file) => readFileSync(file, 'utf8')));
  assert.equal(readdirSync(dirname(parts)), ['found.csv']);
  const { data } = Papa.parse(readFileSync(whole, 'utf8'), { header: true });
  assert.equal(
    data.slice(0, 2).map(({ target1, name1, product }) => [target1, name1, product]),
    [
      ['Go', 'Golang', ''],
      ['tea', 'tea', 'Golang'],
    ],
  );
});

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

test('messy reviews give the comparisons that clean ones would, with spans into what was written', async () => {
  const file = 'test/fixtures/inputs/messy.jsonl';
  const found = jsonLines((await versus(['analyze', file, '--format', 'jsonl'])).stdout);
  for (const { id, text, comparisons } of jsonLines(readFileSync(file, 'utf8'))) {
    const spans = found.filter(({ document }) => document === id).map(({ targets }) => targets.filter(Boolean));
    assert.is(spans.length, comparisons, id);
    assert.ok(
      spans.flat().every((span) => text.slice(span.start, span.end) === span.text),
      id,
    );
  }
  assert.is(found[1].targets[0].text, 'AT&amp;T');
});

test('every answer has its row and its id, and a row that asks nothing gets no confident one', async () => {
  const predict = async (run, file, ...more) =>
    jsonLines((await versus(['predict', run, `test/fixtures/inputs/${file}`, ...more])).stdout);
  assert.equal(
    (await predict(runs[3], 'blank.csv')).map(({ row }) => row),
    [1, 2, 3],
  );
  assert.equal(
    (await predict(runs[3], 'big-ids.jsonl')).map(({ id }) => id),
    ['1580661436132757507', '1580661436132757508'],
  );
  const odd = await predict(runs[1], 'odd.csv', '--id', 'target1');
  assert.equal(
    odd.map(({ row, id, targetMissing }) => [row, id, targetMissing]),
    [
      [1, 'Rust', true],
      [2, undefined, true],
      [3, 'Java', true],
      [4, 'Rust', false],
    ],
  );
  assert.equal([odd[0].label, odd[0].score, odd[3].label, odd[3].score], [null, null, 'same', 1]);
});

test('--encoding and --sheet reach the table', async () => {
  const file = fileWith(Buffer.from(`id;text\ncaf\xe9\x92s;${ROWS[0][0]}\n`, 'latin1'));
  await assertRefused(['analyze', ...runs, file], /line 2, is not UTF-8.*--encoding/);
  assert.is(JSON.parse(await analyze([file, '--encoding', 'windows-1252', '--format', 'jsonl'])).document, 'café’s');
  await assertRefused(
    ['predict', runs[3], 'test/fixtures/inputs/hidden.xlsx', '--sheet', 'New'],
    /no sheet "New". It has "Old", "Data"/,
  );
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
  await assertRefused(['analyze', ...runs, '--text', 'y', '--out', 'found.xlsx'], /does not say the format/);
  await assertRefused(['analyze', ...runs, 'x', '--text', 'y'], /not both/);
  await assertRefused(['analyze', '--cort', runs[3], '--gcre', runs[3], '--text', 'y'], /holds a gcre model/);
});

test.run();
