import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { loadWeights, openCheckpoint } from '../../src/models/checkpoint';
import { Parameters, sliceOf } from '../../src/nn/parameters';
import { assertClose, assertRejects } from '../support/assert';
import { editedModel } from '../support/files';
import { testDevice } from '../support/suite';

const device = await testDevice();

async function load(edits) {
  const checkpoint = await openCheckpoint(await editedModel('bert', edits));
  const parameters = new Parameters(device);
  checkpoint.architecture.build(parameters).addHead();
  await loadWeights(parameters, checkpoint);
  return (await Promise.all(parameters.slots.map((slot) => sliceOf(slot).read()))).flatMap((values) => [...values]);
}

const renamed = (change) => ({ weight: (entry) => ({ ...entry, name: change(entry.name) }) });
const original = await load();

test('names without the prefix, and with gamma and beta', async () => {
  assert.equal(await load(renamed((name) => name.replace(/^bert\./, ''))), original);
  assert.equal(
    await load(
      renamed((name) =>
        name.replace('LayerNorm.weight', 'LayerNorm.gamma').replace('LayerNorm.bias', 'LayerNorm.beta'),
      ),
    ),
    original,
  );
});

test('F16 and BF16 weights', async () => {
  assertClose(await load({ weight: (entry) => ({ ...entry, dtype: 'F16' }) }), original, 2 ** -11);
  assertClose(await load({ weight: (entry) => ({ ...entry, dtype: 'BF16' }) }), original, 2 ** -7);
});

const KEY = 'bert.encoder.layer.1.attention.self.key.weight';
const onKey = (change) => ({ weight: (entry) => (entry.name === KEY ? change(entry) : entry) });
const REFUSED = [
  [onKey(() => []), /has no weight bert\.encoder\.layer\.1\.attention\.self\.key\.weight/],
  [
    onKey((entry) => ({ ...entry, shape: [16, 64] })),
    /key\.weight in .* is \[16, 64\], but config\.json makes it \[32, 32\]/,
  ],
  [onKey((entry) => ({ ...entry, dtype: 'I64', values: entry.values.map(Math.round) })), /key\.weight in .* is I64/],
  [{ config: { num_hidden_layers: 3 } }, /has no weight bert\.encoder\.layer\.2/],
  [{ config: { model_type: 'albert' } }, /model_type is "albert"/],
  [{ config: { hidden_act: 'relu' } }, /hidden_act is "relu"/],
  [{ config: { position_embedding_type: 'relative_key' } }, /position_embedding_type is "relative_key"/],
  [{ config: { is_decoder: true } }, /is_decoder is true/],
  [{ config: { add_cross_attention: true } }, /add_cross_attention is true/],
  [{ config: { pruned_heads: { 0: [1] } } }, /pruned_heads/],
  [{ config: { tie_word_embeddings: false } }, /tie_word_embeddings is false/],
  [{ config: { quantization_config: {} } }, /quantization_config/],
  [{ config: { num_attention_heads: 5 } }, /num_attention_heads is 5/],
  [{ config: { hidden_size: undefined } }, /hidden_size is missing/],
];
for (const [edits, message] of REFUSED)
  test(`refused: ${message}`, () => assertRejects(() => load(edits), message, InputError));

test.run();
