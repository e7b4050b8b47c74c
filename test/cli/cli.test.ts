// The built command, run as a user runs it.

import { cpSync, existsSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { SAMPLE } from '../../src/data/sample';
import { assertSameBits } from '../support/assert';
import { assertRefused, fileWith, json, jsonLines, start, versus } from '../support/command';
import { withServer } from '../support/server';
import { newFolder, tinyPath } from '../support/suite';

const MODEL = tinyPath('bert');
const [trainFile, testFile] = [fileWith(SAMPLE.train), fileWith(SAMPLE.test)];
const trainInto = (out, ...more) => [
  'train',
  'cort',
  '--model',
  MODEL,
  '--train',
  trainFile,
  '--out',
  out,
  '--batch-size',
  '4',
  '--epochs',
  '3',
  ...more,
];
const newOut = () => join(newFolder(), 'run');
const run = newOut();
const trained = await versus(trainInto(run, '--set', 'weight-decay=0.05'));

test('train prints progress to stderr and scores to stdout, and records its settings', () => {
  assert.match(trained.stderr, /^Adapter: /);
  assert.match(trained.stderr, /step \d+\/120 +loss \d\.\d+ +\d+ tokens\/s +\d+s left/);
  assert.not.match(trained.stderr, 'artificially');
  assert.match(trained.stdout, /macroF1 +\d\.\d{3}/);
  const { format, settings, adapter, rows } = JSON.parse(readFileSync(join(run, 'result.json')));
  assert.equal(
    [format, settings.model, settings.weightDecay, settings.batchSize, rows],
    [1, MODEL, 0.05, 4, { train: 158, valid: 18, truncated: 0 }],
  );
  assert.ok(adapter.name);
});

test('eval agrees with predict, and --swap mirrors it', async () => {
  const [scores, mirrored] = [
    await json('eval', run, '--data', 'sample'),
    await json('eval', run, '--test', testFile, '--swap'),
  ];
  const predictions = jsonLines((await versus(['predict', run, '-'], { input: SAMPLE.test })).stdout);
  const gold = SAMPLE.test
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(',').at(-1));
  assert.is(predictions.length, gold.length);
  assert.is(scores.accuracy, predictions.filter(({ label }, i) => label === gold[i]).length / gold.length);
  assert.equal([mirrored.accuracy, mirrored.f1.better], [scores.accuracy, scores.f1.worse]);
});

test('predict needs no labels, takes other column names, and reports shortened rows', async () => {
  const file = fileWith(`${JSON.stringify({ review: 'a '.repeat(500), target1: 'a', target2: 'b' })}\n`);
  const { stdout, stderr } = await versus([
    'predict',
    run,
    file,
    '--set',
    'sentenceColumn=review',
    '--max-tokens',
    '10',
  ]);
  assert.equal(
    jsonLines(stdout).map(({ truncated }) => truncated),
    [true],
  );
  assert.match(stderr, '1 rows were too long');
});

test('gcre trains with augmentation, and evaluates and predicts under either decoding', async () => {
  const out = newOut();
  const settings = ['--max-steps', '2', '--set', 'maxOutput=8', '--set', 'augment=0.5'];
  const { stderr } = await versus([
    'train',
    'gcre',
    '--model',
    tinyPath('gpt2'),
    '--data',
    'sample',
    '--out',
    out,
    ...settings,
  ]);
  assert.match(stderr, '264 rows to train on');
  const { precision, recall, f1, rows } = await json('eval', out, '--test', testFile, '--set', 'decoding=filter');
  assert.equal([precision, recall, f1, rows], [0, 0, 0, 30]);
  const { stdout } = await versus(['predict', out, fileWith('Sentence\nA beats B\nA beats B\n')]);
  assert.equal(
    jsonLines(stdout).map(({ relations }) => Array.isArray(relations)),
    [true, true],
  );
  await assertRefused(['eval', out, '--data', 'sample', '--swap'], /--swap is for cort/);
  await assertRefused(['eval', out, '--data', 'sample', '--set', 'prompt=x'], /no setting "prompt" here/);
});

async function untilLogged(out, steps) {
  const log = join(out, 'log.jsonl');
  for (let waited = 0; !existsSync(log) || readFileSync(log, 'utf8').split('\n').length <= steps; waited += 5) {
    assert.ok(waited < 120_000, 'training never got that far');
    await sleep(5);
  }
}

test('after SIGINT with no stderr left, SIGTERM, SIGHUP and SIGKILL, --resume ends with the same bits', async () => {
  const out = newOut();
  for (const [signal, steps, code] of [
    ['SIGINT', 10, 130],
    ['SIGTERM', 45, 143],
    ['SIGHUP', 62, 129],
    ['SIGKILL', 80, null],
  ]) {
    const { child, done } = start(trainInto(out, '--set', 'weightDecay=0.05', '--resume'));
    await untilLogged(out, steps);
    // As when Ctrl-C ends `tee` too.
    if (signal === 'SIGINT') child.stderr.destroy();
    child.kill(signal);
    assert.is((await done).code, code);
    assert.ok(existsSync(join(out, 'checkpoint.safetensors')));
  }
  assert.match((await versus(trainInto(out), { code: 2 })).stderr, /unfinished run.*--resume/);
  await versus(['train', 'cort', '--out', out, '--resume']);
  for (const file of ['model.safetensors', 'log.jsonl'])
    assertSameBits(readFileSync(join(out, file)), readFileSync(join(run, file)), file);
});

test('two runs cannot share a folder', async () => {
  const out = newOut();
  const { child, done } = start(trainInto(out, '--epochs', '1000'));
  await untilLogged(out, 1);
  const second = await start(trainInto(out, '--epochs', '1000', '--resume')).done;
  child.kill('SIGKILL');
  await done;
  assert.equal([second.code, /in use by process/.test(second.stderr)], [2, true]);
});

test('each mistake gets one message and exit 2, before any training', async () => {
  const cut = newFolder();
  cpSync(MODEL, cut, { recursive: true });
  truncateSync(join(cut, 'model.safetensors'), statSync(join(cut, 'model.safetensors')).size - 9);
  const out = newOut();
  const mistakes = [
    [['--train', fileWith('text,target1,label\na,b,same\n')], /no column "object_b" or "target2"/],
    [
      ['--train', fileWith('text,target1,target2,label\na,b,c,\u001b[2Jgood\n')],
      /line 2: unknown label "\\u001b\[2Jgood"/,
    ],
    [['--train', fileWith('')], /is empty/],
    [['--train', 'missing.csv'], /no file missing\.csv/],
    [['--model', cut], /model\.safetensors is truncated/],
    [['--lr', 'fast'], /lr is "fast"/],
    [['--epochs', '0'], /epochs is "0"/],
    [['--set', 'lamda=1'], /no setting "lamda".*lambda/],
    [['--set', 'lambda'], /KEY=VALUE/],
    [['--data', 'sample'], /cannot be used with/],
    [['--device', 'abacus'], /No adapter matches "abacus"/],
    [['--out', run], /finished run/],
    [['--out', run, '--resume'], /finished run/],
    [['--out', cut], /not empty/],
  ];
  for (const [args, message] of mistakes) await assertRefused(trainInto(out, ...args), message);
  await withServer(
    (_, response) => response.writeHead(401).end(),
    (HF_ENDPOINT) =>
      assertRefused(trainInto(out, '--model', 'org/typo'), /"org\/typo".*no such model/, {
        HF_ENDPOINT,
        HF_HOME: newFolder(),
      }),
  );
  assert.not.ok(existsSync(out));
  await assertRefused(['eval', MODEL, '--data', 'sample'], /pretrained model, not a run/);
  await assertRefused(['predict', out, testFile], /no folder/);
  await assertRefused(['verify', '--model', run], /No reference is stored/);
});

test('verify exits 0 on a match and 1 on a difference', async () => {
  assert.ok((await json('verify', '--model', MODEL)).passed);
  assert.match(
    (await versus(['verify', '--model', MODEL, '--tolerance', '1e-9'], { code: 1 })).stdout,
    /forward pass of embeddings: the relative error is \S+ at hidden_states\.0/,
  );
});

test.run();
