// Faults that are planted in real models, and traced with the references that ship.

import { join } from 'node:path';
import sources from 'versus:kernels';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { architectureOf, openCheckpoint } from '../../src/models/checkpoint';
import { openDevice } from '../../src/node/device';
import { modelFolder } from '../../src/node/hub';
import { verify } from '../../src/verify/verify';
import { versus } from '../support/command';
import { readTensors, testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();
const [GPT2, MINILM, CROSS] = [
  'distilbert/distilgpt2',
  'sentence-transformers/all-MiniLM-L6-v2',
  'cross-encoder/ms-marco-MiniLM-L6-v2',
];
const storedFor = (model) => readTensors(tinyPath('hub'), `${model.replace('/', '--')}.safetensors`);

function plant({ weights }, pattern, change) {
  const names = [...weights.tensors.keys()].filter((name) => pattern.test(name));
  assert.ok(names.length);
  for (const name of names) {
    const stored = weights.tensors.get(name);
    weights.tensors.set(name, { ...stored, read: async () => (await stored.read()).map(change) });
  }
}

async function verified(model, spoil = () => {}, on = device) {
  const checkpoint = await openCheckpoint(modelFolder(model));
  spoil(checkpoint);
  return verify(on, checkpoint, await storedFor(model));
}
const whereOf = ({ fault }) => [fault?.pass, fault?.after, fault?.place].filter(Boolean).join(' ');

test("one element of a bias, beside GPT-2's large channels", async () => {
  const result = await verified(GPT2, (one) =>
    plant(one, /h\.3\.mlp\.c_proj\.bias/, (value, i) => value + (i === 5 ? 0.02 : 0)),
  );
  assert.equal([result.passed, whereOf(result)], [false, 'forward h.3.mlp']);
});

for (const [matrix, place] of [
  ['attention.self.query', 'attention'],
  ['intermediate.dense', 'output'],
])
  test(`${matrix} times 1.001 is traced, whether or not it is inside the tolerance`, async () => {
    const result = await verified(MINILM, (one) =>
      plant(one, new RegExp(`layer\\.3\\.${matrix}\\.weight`), (value) => 1.001 * value),
    );
    assert.is(whereOf(result), `forward encoder.layer.3.${place}`);
  });

test('the tanh GELU shows in the first feed-forward', async () => {
  const spoil = (one) =>
    Object.assign(one, { architecture: architectureOf({ ...one.config, hidden_act: 'gelu_new' }, '') });
  assert.is(whereOf(await verified('google-bert/bert-base-uncased', spoil)), 'forward encoder.layer.0.output');
});

test("a cross-encoder's classifier is checked", async () => {
  const result = await verified(CROSS, (one) => plant(one, /^classifier/, (value) => -value));
  assert.equal([result.passed, whereOf(result)], [false, 'forward the classifier']);
});

const RUN = join('test', 'fixtures', 'runs', 'lora');
const cortRun = async (on) =>
  verify(on, await openCheckpoint(modelFolder(RUN)), await readTensors('test', 'fixtures', 'cort-lora.safetensors'));

test('a LoRA run of CORT is checked with its head, and what is left out is said', async () => {
  const { passed, fault, tensors, unchecked } = await cortRun(device);
  assert.equal([passed, fault], [true, undefined]);
  assert.equal(
    tensors.map(({ name }) => name).filter((name) => /logits|cort/.test(name)),
    ['logits', 'grad.cort.classifier.bias', 'grad.cort.classifier.weight'],
  );
  assert.match(unchecked.join(), /LoRA's own gradients/);
});

test('a broken layernorm backward is traced to the last layernorm, with or without a language-model head', async () => {
  const broken = await openDevice({ tuned: false });
  broken.pipelines.replaced['layernorm/backward'] = sources['layernorm/backward'].replace(
    '- normalised[slot_of(i)] * mean_product',
    '',
  );
  assert.is(whereOf(await verified(GPT2, undefined, broken)), 'backward ln_f');
  assert.is(whereOf(await verified(MINILM, undefined, broken)), 'backward encoder.layer.5.output.LayerNorm');
  assert.is(whereOf(await cortRun(broken)), 'backward encoder.layer.1.output.LayerNorm');
  broken.destroy();
});

test("one weight's wrong gradient is its own fault, and a reference with only hidden states says between which places", async () => {
  const offIn = async (name) => {
    const reference = await readTensors(tinyPath('bert'), 'reference.safetensors');
    plant({ weights: reference }, name, (value) => 1.02 * value);
    return whereOf(await verify(device, await tiny('bert'), reference));
  };
  assert.is(await offIn(/grad.*0\.intermediate\.dense\.weight/), 'backward encoder.layer.0.intermediate.dense');
  assert.is(await offIn(/hidden_states\.1/), 'forward embeddings encoder.layer.0.output');
});

test('the real models of the other families match, with no jump', async () => {
  for (const model of ['distilbert/distilbert-base-uncased', 'HuggingFaceTB/SmolLM2-135M-Instruct']) {
    const { stdout } = await versus(['verify', '--model', model]);
    assert.match(stdout, /Not checked:.*\nAll \d+ tensors match\.\n$/s);
  }
});

test.run();
