import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readSafetensors } from '../../src/formats/safetensors';
import { openCheckpoint } from '../../src/models/checkpoint';
import { modelFolder } from '../../src/node/hub';
import { verify } from '../../src/verify/verify';
import { assertRejects } from '../support/assert';
import { editedModel, entriesOf, safetensorsOf } from '../support/files';
import { testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();
const entries = await entriesOf(tinyPath('bert'), 'reference.safetensors');
const edited = (target, change, list = entries) =>
  list.flatMap((entry) => (entry.name === target ? change(entry) : entry));
const withValues = (change) => (entry) => ({ ...entry, values: entry.values.map(change) });
const twoPercentOff = withValues((value) => 1.02 * value);

async function failures(list, checkpoint, options) {
  const reference = await readSafetensors(sourceOf('reference', safetensorsOf(list)));
  reference.metadata.computed_in = 'float64';
  const { passed, tensors } = await verify(device, checkpoint ?? (await tiny('bert')), reference, options);
  const failed = tensors.filter((tensor) => !tensor.passed);
  assert.is(passed, !failed.length);
  return failed;
}
const names = async (...given) => (await failures(...given)).map(({ name }) => name);

test('the logits, the loss or any one gradient 2% off fails, and nothing else does', async () => {
  // A key bias has no gradient but rounding noise.
  const targets = entries
    .map(({ name }) => name)
    .filter((name) => /^(logits|loss|grad\.)/.test(name) && !name.endsWith('key.bias'));
  for (const target of targets) assert.equal(await names(edited(target, twoPercentOff)), [target]);
});

test('--tolerance widens the allowance', async () =>
  assert.equal(await names(edited('loss', twoPercentOff), undefined, { tolerance: 0.03 }), []));

test('the first layer and token that differ come first, and padding is not compared', async () => {
  const at = (row, column) => withValues((value, i) => (Math.floor(i / 32) === row * 19 + column ? value + 1 : value));
  const [first, second] = await failures(
    edited('hidden_states.1', at(1, 12), edited('logits', twoPercentOff)).toReversed(),
  );
  assert.equal([first.name, first.token, second.name], ['hidden_states.1', [1, 12], 'logits']);
  assert.equal(await names(edited('hidden_states.1', at(1, 2))), []);
});

test('the wrong GELU fails', async () => {
  assert.ok(
    (await names(entries, await openCheckpoint(await editedModel('bert', { config: { hidden_act: 'gelu_new' } }))))
      .length,
  );
});

test('a NaN, an infinity, an unknown tensor, a wrong shape and an empty reference each fail', async () => {
  for (const bad of [Number.NaN, Number.POSITIVE_INFINITY]) {
    for (const target of ['logits', 'grad.cls.predictions.bias']) {
      assert.equal(
        await names(
          edited(
            target,
            withValues((value, i) => (i === 5 ? bad : value)),
          ),
        ),
        [target],
      );
    }
  }
  assert.equal(await names(edited('loss', (entry) => ({ ...entry, name: 'grad.pooler' }))), ['grad.pooler']);
  assert.equal(await names(edited('logits', (entry) => ({ ...entry, shape: [76, 421] }))), ['logits']);
  assert.is((await failures(entries.filter(({ dtype }) => dtype === 'I64')))[0].problem, 'nothing to compare');
});

test('bad inputs are input errors', async () => {
  await assertRejects(
    () =>
      failures(
        edited(
          'labels',
          withValues(() => 7),
        ),
      ),
    /scored from padding, at row 1, column 0/,
    InputError,
  );
  await assertRejects(
    () =>
      failures(
        edited(
          'input_ids',
          withValues(() => 421),
        ),
      ),
    /421 at position 0 is not an index/,
    InputError,
  );
  await assertRejects(() => failures(edited('input_ids', () => [])), /needs input_ids/, InputError);
  await assertRejects(() => failures(edited('labels', () => [])), /has no labels/, InputError);
});

test('under another head, the encoder is checked', async () => {
  const checkpoint = await openCheckpoint(
    await editedModel('bert', { weight: (entry) => ({ ...entry, name: entry.name.replace(/^cls/, 'classifier') }) }),
  );
  assert.equal(
    await names(
      entries.filter(({ name }) => !/^(logits|loss|grad\.)/.test(name)),
      checkpoint,
    ),
    [],
  );
});

for (const model of ['FacebookAI/roberta-base', 'google-bert/bert-base-uncased', 'openai-community/gpt2']) {
  test(`the real ${model} matches, and a 2% error is caught`, async () => {
    const stored = await entriesOf(tinyPath('hub'), `${model.replace('/', '--')}.safetensors`);
    const gradient = stored.find(({ name }) => /\.5\.(output\.LayerNorm|ln_2)\.weight/.test(name)).name;
    const list = edited('loss', twoPercentOff, edited(gradient, twoPercentOff, stored));
    assert.equal(await names(list, await openCheckpoint(modelFolder(model))), ['loss', gradient]);
  });
}

test.run();
