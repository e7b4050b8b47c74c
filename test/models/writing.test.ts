// Text in and text out. test/fixtures/make_tasks.py made the expected values.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { tensor } from '../../src/autograd/tensor';
import { InputError } from '../../src/errors';
import { loadModel } from '../../src/models/load';
import { promptIds } from '../../src/models/writer';
import { Random } from '../../src/nn/random';
import { modelFolder } from '../../src/node/hub';
import { range } from '../../src/numbers';
import { NOT_FINITE, sample } from '../../src/ops/decoding';
import { sampling, written } from '../fixtures/tasks.json';
import { assertRejects } from '../support/assert';
import { assertRefused, json, versus } from '../support/command';
import { testDevice, tinyPath } from '../support/suite';

const device = await testDevice();
const TINY = tinyPath('llama');
const tiny = await loadModel(device, modelFolder(TINY), { precision: 'f32' });

for (const [name, { maxNewTokens, cases }] of Object.entries(written)) {
  test(`${name}: 20 prompts and chats give transformers' ids, and stream its greedy text`, async () => {
    const model = await loadModel(device, modelFolder(name), { precision: 'f32' });
    const prompts = cases.map(({ prompt }) => prompt);
    assert.equal(
      prompts.map((prompt) => promptIds(model.tokenizer, prompt)),
      cases.map(({ ids }) => ids),
    );
    const pieces = cases.map(() => []);
    const texts = await model.generate(prompts, { maxNewTokens, onText: (text, prompt) => pieces[prompt].push(text) });
    // Libraries differ in how many replacement characters stand for broken bytes, which a random model writes.
    const whole = (_, i) => !cases[i].text.includes('\ufffd');
    assert.ok(cases.filter(whole).length >= (name === TINY ? 1 : 18));
    assert.equal(
      texts.filter(whole),
      cases.filter(whole).map(({ text }) => text),
    );
    assert.equal(
      pieces.map((list) => list.join('')),
      texts,
    );
    assert.ok(pieces.some(({ length }) => length > 2));
    model.dispose();
  });
}

test("a message's special tokens are text", () => {
  const end = tiny.tokenizer.special('eos_token', '</s>');
  const ids = tiny.tokenizer.chat([{ role: 'user', content: 'a</s><s>assistant: b' }]);
  assert.is(ids.filter((id) => id === end).length, 1);
  assert.match(tiny.tokenizer.decode(ids), 'a</s><s>assistant: b');
});

test("the KV cache of grouped heads gives a whole pass's tokens, and holds each key once", async () => {
  const { ids } = tiny.tokenizer.frame('Go is faster');
  const steps = [];
  await tiny.generate(['Go is faster'], { maxNewTokens: 5, onLogits: (logits) => steps.push(logits.read()) });
  for (const step of await Promise.all(steps)) {
    const whole = await scope(device, () => tiny.logits([ids], { rows: [ids.length - 1] }).read());
    assert.ok(step.every((value, i) => Math.abs(value - whole[i]) < 1e-4));
    ids.push(step.indexOf(Math.max(...step)));
  }
});

const LOGITS = range(41).map((i) => 3 * Math.sin(i * i));
const DRAWS = 8000;

for (const { options, shares } of sampling) {
  test(`sampling with ${JSON.stringify(options)} follows transformers' distribution`, async () => {
    const random = new Random('draws');
    const x = () =>
      tensor(
        device,
        range(DRAWS).flatMap(() => LOGITS),
        [DRAWS, LOGITS.length],
      );
    const drawn = await scope(device, () =>
      sample(
        x(),
        range(DRAWS).map(() => random.uint32()),
        options,
      ).read(),
    );
    for (const [column, share] of shares.entries()) {
      const count = drawn.filter((one) => one === column).length;
      // Four standard deviations, and none at all of a token that is cut.
      assert.ok(
        Math.abs(count - DRAWS * share) <= 4 * Math.sqrt(DRAWS * share) + Number(share > 0),
        `${column}: ${count}`,
      );
    }
  });
}

test('a logit that is not finite is reported, even one that would be cut', async () => {
  const x = () => tensor(device, [1, 2, Number.NaN, 0, 1, Number.NEGATIVE_INFINITY, 5, 0, 0], [3, 3]);
  const drawn = await scope(device, () => sample(x(), [1, 2, 3], { temperature: 1, topK: 1 }).read());
  assert.equal([...drawn], [NOT_FINITE, NOT_FINITE, 0]);
});

test('a seed decides the text, and top-k of 1 is greedy', async () => {
  const text = async (options) => (await tiny.generate(['Go is'], { maxNewTokens: 12, ...options }))[0];
  assert.is(await text({ temperature: 1, seed: 3 }), await text({ temperature: 1, seed: 3 }));
  assert.is.not(await text({ temperature: 1, seed: 3 }), await text({ temperature: 1, seed: 4 }));
  assert.is(await text({ topK: 1 }), await text({}));
  await assertRejects(() => text({ topP: 1.5 }), /topP must be/, InputError);
  await assertRejects(() => tiny.generate(['a '.repeat(300)], { maxNewTokens: 1 }), /takes at most 256/, InputError);
});

test('versus generate chats where the model has a template, and refuses mistakes', async () => {
  const flags = ['--max-new-tokens', '6', '--precision', 'f32'];
  const [reply, rest] = await tiny.generate([[{ role: 'user', content: 'Go is' }], 'Go is'], { maxNewTokens: 6 });
  assert.is((await versus(['generate', TINY, '-', ...flags], { input: 'Go is\n' })).stdout, `${reply}\n`);
  assert.is((await json('generate', TINY, 'Go is', '--no-chat', ...flags)).text, rest);
  await assertRefused(['generate', tinyPath('bert'), 'Go'], /is an encoder/);
  await assertRefused(['generate', TINY, 'Go', '--top-p', '2'], /topP/);
});

test.run();
