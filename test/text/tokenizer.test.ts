import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { diskStore } from '../../src/node/disk';
import { modelFolder } from '../../src/node/hub';
import { range } from '../../src/numbers';
import { splitByTokens } from '../../src/text/batches';
import { Tokenizer } from '../../src/text/tokenizer';
import { keepAround } from '../../src/text/truncate';
import { ids, texts } from '../fixtures/token-ids.json';
import { assertRejects } from '../support/assert';
import { memoryStore, tinyPath } from '../support/suite';

for (const [model, expected] of Object.entries(ids)) {
  test(`${model} gives the Python tokenizer's ids`, async () => {
    const tokenizer = await Tokenizer.load(modelFolder(model));
    for (const [i, text] of texts.entries()) assert.equal(tokenizer.encode(text), expected[i], JSON.stringify(text));
  });
}

for (const [model, files] of [
  ['google-bert/bert-base-cased', ['vocab.txt', 'tokenizer_config.json']],
  ['openai-community/gpt2', ['vocab.json', 'merges.txt']],
]) {
  test(`the same from only ${files.join(' and ')}`, async () => {
    const whole = modelFolder(model);
    const tokenizer = await Tokenizer.load({
      name: model,
      open: async (file) => (files.includes(file) ? whole.open(file) : undefined),
    });
    assert.equal(
      texts.map((text) => tokenizer.encode(text)),
      ids[model],
    );
    assert.equal([...tokenizer.files.keys()], files);
  });
}

test('byte-level decoding gives back the very text, and prefixes spell its bytes', async () => {
  const tokenizer = await Tokenizer.load(modelFolder('openai-community/gpt2'));
  for (const text of texts) assert.is(tokenizer.decode(tokenizer.encode(text)), text);
  const prefixes = tokenizer.prefixes(new TextEncoder().encode('a café'), 1);
  assert.equal(
    prefixes.filter(({ end }) => end !== 6).map(({ id }) => tokenizer.decode([id])),
    [' ', ' c', ' ca', ' caf', ' café'],
  );
});

test("XLNet's special tokens in a sentence are text", async () => {
  const tokenizer = await Tokenizer.load(diskStore(tinyPath('xlnet')));
  const ids = tokenizer.encode('a <mask> <sep><cls>');
  for (const [role, usual] of [
    ['mask_token', '<mask>'],
    ['sep_token', '<sep>'],
    ['cls_token', '<cls>'],
  ])
    assert.not.ok(ids.includes(tokenizer.special(role, usual)));
});

test('special tokens are had by name, and a missing one is an error', async () => {
  const tokenizer = await Tokenizer.load(modelFolder('FacebookAI/roberta-base'));
  assert.equal([tokenizer.special('cls_token', '<s>'), tokenizer.special('mask_token', '<mask>')], [0, 50264]);
  const decoder = await Tokenizer.load(diskStore(tinyPath('gpt2')));
  assert.throws(() => decoder.special('mask_token', '[MASK]'), /has no \[MASK\] token/);
  await assertRejects(
    async () => (await Tokenizer.load(modelFolder('FacebookAI/roberta-base'), 100)).encode('camera'),
    /its model has 100 words/,
    InputError,
  );
  await assertRejects(() => Tokenizer.load(memoryStore()), /has no tokenizer\.json/, InputError);
});

const tokenizer = await Tokenizer.load(diskStore(tinyPath('bert')));
const filler = (count) => 'a '.repeat(count);
const [a, x, y] = ['a', 'x', 'y'].map((word) => tokenizer.encode(word)[0]);

test('a long text keeps the part around its targets, in either order', () => {
  const kept = (text, room) => {
    const result = keepAround(tokenizer, text, ['X', 'y'], room);
    assert.equal(keepAround(tokenizer, text, ['y', 'X'], room), result);
    return result;
  };
  assert.equal(kept('a x y', 3), { ids: [a, x, y], truncated: false });
  assert.equal(kept(`${filler(50)}x a y ${filler(50)}`, 5), { ids: [a, x, a, y, a], truncated: true });
  assert.equal(kept(`${filler(50)}x y`, 4).ids, [a, a, x, y]);
  assert.equal(kept(`${filler(50)}y ${filler(50)}x ${filler(50)}`, 6).ids, [a, y, a, a, x, a]);
  assert.equal(kept(`x ${filler(50)}y`, 4).ids, [x, a, a, y]);
  assert.equal(kept(filler(50), 2).ids, [a, a]);
});

test('a target is found as a whole word before it is found inside one', () => {
  assert.ok(keepAround(tokenizer, `axe ${filler(50)}x ${filler(50)}`, ['x'], 3).ids.join() === [a, x, a].join());
});

test('batches keep their order and their bound', () => {
  assert.equal([...splitByTokens([3, 4, 9, 1, 1, 5], (n) => n, 7)], [[3, 4], [9], [1, 1, 5]]);
  assert.equal([...splitByTokens(range(0), (n) => n, 7)], []);
});

test.run();
