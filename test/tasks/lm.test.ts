// test/fixtures/make_tasks.py made the expected values.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { openRun } from '../../src/node/runs';
import { range, sum } from '../../src/numbers';
import { lm } from '../../src/tasks/lm/task';
import { Tokenizer } from '../../src/text/tokenizer';
import { readData, train } from '../../src/train/train';
import { tuned } from '../fixtures/tasks.json';
import { assertClose, assertRejects } from '../support/assert';
import { jsonLines } from '../support/command';
import { memoryStore, testDevice, tiny } from '../support/suite';

const device = await testDevice();

async function run(name, data, settings) {
  const store = memoryStore();
  const result = await train(device, lm, {
    checkpoint: await tiny(name),
    data,
    store,
    settings: { precision: 'f32', dropout: 0, ...settings },
  });
  return { store, result, log: jsonLines(store.files.get('log.jsonl').toString()) };
}

for (const [name, { rows, losses }] of Object.entries(tuned))
  test(`${name}: 20 steps on completions follow PyTorch's loss, under a cosine schedule`, async () => {
    const settings = { maxSteps: 20, validateEvery: 20, lr: 1e-3, eps: 1e-6, warmup: 0, schedule: 'cosine' };
    const { log, result } = await run(name, { train: rows, valid: rows }, settings);
    assertClose([...log.map(({ loss }) => loss), result.scores.loss], losses, 2e-4);
  });

const read = (name, text, labelled = true) => lm.read(sourceOf(name, text), { labelled });
const PROSE = range(60)
  .map((i) => `Line ${i} of a text, with no header.${i % 7 ? '' : '\n'}\n`)
  .join('');

test('plain text loses no character, however it is cut, and ends only once', async () => {
  for (const text of [PROSE, PROSE.replaceAll('\n', ' '), '語😀'.repeat(3000)]) {
    const rows = await read('notes.txt', text.replaceAll('\n', '\r\n'));
    assert.is(rows.map((row) => row.text).join(''), text);
    assert.ok(
      rows.length >= 8 && rows.every((row, i) => row.text.isWellFormed() && row.continues === i < rows.length - 1),
    );
  }
});

test('a table gives texts, or prompts and completions exactly as written', async () => {
  const cells = (rows) =>
    rows.map(({ text, prompt, completion }) => [text, prompt, completion].filter((cell) => cell !== undefined));
  assert.equal(cells(await read('a.csv', 'id,Text\n1,Hello\n2,\n')), [['Hello']]);
  assert.equal(cells(await read('-', '{"prompt": "Q:\\n", "completion": " a"}\n')), [['Q:\n', ' a']]);
  assert.equal(cells(await read('a.csv', 'prompt,completion\nQ,A\n', false)), [['Q']]);
  await assertRejects(() => read('a.csv', 'prompt,other\nQ,A\n'), /no column "completion"/, InputError);
  assert.equal(cells(await read('a.csv', 'instruction,input,output\nAdd,1 2,3\nGreet,,Hi\n')), [
    ['Add\n\n1 2', '3'],
    ['Greet', 'Hi'],
  ]);
  assert.equal(cells(await read('a.csv', 'text,question\nHello,Why\n')), [['Hello']]);
  assert.is(cells(await read('a.txt', 'Content\nOne line.\nAnother.\n')).join(''), 'Content\nOne line.\nAnother.\n');
  await assertRejects(() => read('a.csv', 'a,b\n1,2\n'), /no column "text"/, InputError);
});

test('every token of a long text is trained on and scored once', async () => {
  const checkpoint = await tiny('gpt2');
  const tokens = (await Tokenizer.load(checkpoint.folder)).encode(PROSE).length;
  const rows = [{ text: PROSE }];
  const { result, log } = await run('gpt2', { train: rows, valid: rows }, { epochs: 1, maxLength: 100 });
  assert.equal([sum(log.map((step) => step.tokens)), result.scores.tokens, result.rows.truncated], [tokens, tokens, 0]);
  assert.is(result.rows.train, Math.ceil(tokens / 100));
});

test('a LoRA run on a chat learns its replies, and predict writes them', async () => {
  const rows = [
    { prompt: 'tea', completion: 'is better' },
    { prompt: 'Go', completion: 'is faster' },
  ];
  const { store, result } = await run(
    'llama',
    { train: rows, valid: rows },
    { maxSteps: 150, validateEvery: 50, lr: 0.02, lora: 16, chat: true },
  );
  assert.is(result.best.step, 150);
  const predictor = await (await openRun(store, lm)).load(device, { precision: 'f32' });
  assertClose([(await predictor.evaluate(rows)).loss], [result.scores.loss], 1e-3);
  assert.ok((await predictor.predict([{ prompt: 'tea '.repeat(300) }]))[0].truncated);
  const answers = await predictor.predict(rows.map(({ prompt }) => ({ prompt })));
  assert.equal(
    answers,
    rows.map(({ completion }) => ({ completion, unfinished: false, truncated: false })),
  );
});

test('a tenth of plain text is held out, and an encoder is refused', async () => {
  const data = await readData(lm, sourceOf('notes.txt', PROSE));
  assert.ok(data.valid.length >= 1 && data.train.length >= 7 * data.valid.length);
  await assertRejects(() => run('gpt2', { ...data, valid: [{ text: '' }] }, {}), /nothing to score/, InputError);
  await assertRejects(() => run('bert', data, {}), /is an encoder/, InputError);
});

test.run();
