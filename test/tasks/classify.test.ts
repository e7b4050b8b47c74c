// test/fixtures/make_tasks.py made the expected values.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { openCheckpoint } from '../../src/models/checkpoint';
import { modelFolder } from '../../src/node/hub';
import { openRun } from '../../src/node/runs';
import { product, range } from '../../src/numbers';
import { classify } from '../../src/tasks/classify';
import { resolveSettings, train } from '../../src/train/train';
import { classifiers, maxLength, sst2, texts } from '../fixtures/tasks.json';
import { assertClose, assertRejects } from '../support/assert';
import { assertRefused, fileWith, json, jsonLines, versus } from '../support/command';
import { editedModel, entriesOf, safetensorsOf } from '../support/files';
import { memoryStore, newFolder, testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();
const ROWS = texts.map(([text, text2]) => ({ text, text2 }));
const F32 = { precision: 'f32' };

function assertScores(answers, expected) {
  for (const [i, { label, score, probabilities }] of answers.entries()) {
    const labels = Object.keys(expected[i]);
    assertClose(
      labels.map((one) => probabilities[one]),
      Object.values(expected[i]),
      2e-4,
    );
    assert.equal([label, score], [labels[0], probabilities[labels[0]]]);
  }
}

async function withHead(name, config) {
  const { architecture, head } = classifiers[name];
  const store = await editedModel(name, {
    config: { architectures: [architecture], id2label: { ...['a', 'b', 'c'] }, ...config },
  });
  const own = Object.entries(head).map(([key, shape]) => ({
    name: key,
    shape,
    dtype: 'F32',
    values: range(product(shape)).map((i) => Math.sin(i) / 2),
  }));
  await store.write(
    'model.safetensors',
    safetensorsOf([...(await entriesOf(tinyPath(name), 'model.safetensors')), ...own]),
  );
  return store;
}

for (const [name, { scores }] of Object.entries(classifiers))
  test(`${name}: texts, pairs and truncation give the pipeline's probabilities`, async () => {
    const predictor = await (await openRun(await withHead(name))).load(device, { ...F32, maxLength });
    const answers = await predictor.predict(ROWS);
    assertScores(answers, scores);
    assert.equal([answers[0].truncated, answers[2].truncated], [false, true]);
    predictor.dispose();
  });

test('labels that do not exclude each other get sigmoids, and a regression its logits', async () => {
  const valuesOf = async (problem_type) => {
    const predictor = await (await openRun(await withHead('bert', { problem_type }))).load(device, F32);
    return Object.values((await predictor.predict([ROWS[0]]))[0].probabilities);
  };
  const logits = await valuesOf('regression');
  assertClose(
    await valuesOf('multi_label_classification'),
    logits.map((x) => 1 / (1 + Math.exp(-x))),
    1e-5,
  );
  assertClose([Math.exp(logits[0] - logits[1])], [classifiers.bert.scores[0].a / classifiers.bert.scores[0].b], 1e-3);
});

test('predict and eval take a classifier from the hub as it is', async () => {
  const model = 'distilbert/distilbert-base-uncased-finetuned-sst-2-english';
  const input = ROWS.map((row) => JSON.stringify({ ...row, text2: row.text2 ?? '' })).join('\n');
  assertScores(jsonLines((await versus(['predict', model, '-', '--precision', 'f32'], { input })).stdout), sst2);
  const table = fileWith('Text;Label\nI love it.;positive\nIt is awful.;0\n');
  assert.is((await json('eval', model, '--test', table)).accuracy, 1);
});

const bert = await tiny('bert');
const labelsOf = (...labels) =>
  resolveSettings(
    classify,
    bert,
    {},
    undefined,
    labels.map((label) => ({ text: 'a', label })),
  ).labels;

test('labels come from the data, in one spelling each', async () => {
  assert.equal(labelsOf('Spam', 'ham', 'spam', 'spam', 'HAM', 'ham'), ['ham', 'spam']);
  assert.equal(labelsOf('10', '2', '2.0', '2', '__proto__'), ['__proto__', '2', '10']);
  assert.throws(() => labelsOf('a', 'A'), /only one label/);
  assert.throws(() => labelsOf(...range(50).map(String)), /50 labels.*labelColumn/);
  await assertRejects(
    () => classify.read(sourceOf('f', 'text,label\na,x\nb,\n'), { labelled: true }),
    /line 3: the label is empty/,
    InputError,
  );
});

const LEARNED = range(12).map((i) => ({
  text: `${['red tea', 'fast car', 'old camera'][i % 3]} ${i}`,
  label: ['drink', 'ride', 'shoot'][i % 3],
}));

for (const [name, lora] of [['bert'], ['roberta', 4], ['gpt2', 4]])
  test(`${name} learns its labels${lora ? ' under LoRA' : ''}, and the saved run gives the same answers`, async () => {
    const store = memoryStore();
    const data = { train: LEARNED, valid: LEARNED };
    const { scores } = await train(device, classify, {
      checkpoint: await openCheckpoint(modelFolder(tinyPath(name))),
      data,
      store,
      settings: { maxSteps: 60, validateEvery: 30, lr: 0.01, dropout: 0, lora, ...F32 },
    });
    assert.is(scores.accuracy, 1);
    const predictor = await (await openRun(store)).load(device, F32);
    assert.equal(await predictor.evaluate(LEARNED), scores);
    const config = JSON.parse(store.files.get(lora ? 'classifier_config.json' : 'config.json'));
    assert.equal(
      [config.architectures, config.id2label],
      [[classifiers[name].architecture], { ...['drink', 'ride', 'shoot'] }],
    );
    assert.is((await predictor.predict([{ text: ' ' }]))[0].label, null);
    await assertRejects(
      () => predictor.evaluate([{ text: 'a', label: 'eat', where: 'line 2' }]),
      /line 2: unknown label "eat"/,
      InputError,
    );
  });

test('a run on pairs refuses a table with one text, and a mistyped path is not taken for a hub id', async () => {
  const [table, out] = [fileWith('text,text2,label\na,b,x\nc,d,y\ne,f,x\n'), join(newFolder(), 'run')];
  await versus(['train', 'classify', '--model', tinyPath('bert'), '--train', table, '--out', out, '--max-steps', '1']);
  assert.ok(JSON.parse(readFileSync(join(out, 'run.json'), 'utf8')).settings.pairs);
  await assertRefused(['predict', out, fileWith('text\na\n')], /no column "text2"/);
  await assertRefused(['predict', 'weights/nothing', table], /There is no folder/);
  await assertRefused(['predict', tinyPath('bert'), table], /not a run or a classifier/);
});

test.run();
