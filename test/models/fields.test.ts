// Each field of a checkpoint's files is honoured as transformers and PEFT do, or refused by name.
// test/fixtures/make_checkpoint_cases.py has their results.

import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { InputError } from '../../src/errors';
import { loadModel } from '../../src/models/load';
import { diskStore } from '../../src/node/disk';
import { modelFolder } from '../../src/node/hub';
import { Tokenizer } from '../../src/text/tokenizer';
import cases from '../fixtures/checkpoint-cases.json';
import { assertClose, assertRejects } from '../support/assert';
import { editedModel } from '../support/files';
import { newFolder, testDevice, tinyPath } from '../support/suite';

const device = await testDevice();

/** A copy of the folders, in which each edit merges fields into a file, or removes the file. */
function edited(folders, edits = {}) {
  const folder = newFolder();
  for (const source of [folders].flat()) cpSync(source, folder, { recursive: true });
  const read = (file) => (existsSync(join(folder, file)) ? JSON.parse(readFileSync(join(folder, file))) : {});
  const { vocab, merges } = read('tokenizer.json').model ?? {};
  if (merges) {
    writeFileSync(join(folder, 'vocab.json'), JSON.stringify(vocab));
    writeFileSync(join(folder, 'merges.txt'), merges.map((pair) => pair.join(' ')).join('\n'));
  }
  for (const [file, fields] of Object.entries(edits)) {
    const kept = ([, value]) => value !== null || file === 'tokenizer.json';
    if (!fields) rmSync(join(folder, file));
    else
      writeFileSync(
        join(folder, file),
        JSON.stringify(Object.fromEntries(Object.entries({ ...read(file), ...fields }).filter(kept))),
      );
  }
  return modelFolder(folder);
}

async function assertState(folder, state) {
  const model = await loadModel(device, folder, { precision: 'f32' });
  assertClose((await scope(device, () => model.forward([cases.ids]).read())).slice(-state.length), state, 1e-4);
}

for (const { family, edits, ids, role, id } of cases.tokenizers) {
  test(`${family} with ${JSON.stringify(edits).slice(0, 150)}`, async () => {
    const tokenizer = await Tokenizer.load(edited(tinyPath(family), edits));
    assert.equal(
      [family === 'gpt2' ? tokenizer.frame(cases.text).ids : tokenizer.encode(cases.text), tokenizer.special(role, '')],
      [ids, id],
    );
  });
}

test("the first release's runs keep the rules by which they were tokenized", async () => {
  const normalizer = {
    type: 'BertNormalizer',
    clean_text: true,
    handle_chinese_chars: true,
    strip_accents: null,
    lowercase: false,
  };
  const folder = edited(tinyPath('bert'), {
    'tokenizer_config.json': { do_lower_case: null },
    'tokenizer.json': { normalizer },
  });
  const encode = async (rules) => (await Tokenizer.load(folder, undefined, { rules })).encode(cases.text);
  assert.equal([await encode(1), await encode()], [cases.tokenizers[0].ids, cases.tokenizers[1].ids]);
});

for (const { family, config, state } of cases.configs)
  test(`${family} with ${Object.keys(config)}`, () =>
    assertState(edited(tinyPath(family), { 'config.json': config }), state));

const adapter = (name) => join('test', 'fixtures', 'peft', name);

for (const { name, family, state } of cases.adapters) {
  test(`PEFT's adapter with ${name}, alone and beside its base model`, async () => {
    await assertState(modelFolder(adapter(name)), state);
    await assertState(
      edited([tinyPath(family), adapter(name)], { 'adapter_config.json': { base_model_name_or_path: 'no/such' } }),
      state,
    );
  });
}

const REFUSED = [
  ...Object.entries({
    use_dora: true,
    lora_bias: true,
    init_lora_weights: 'pissa',
    peft_type: 'IA3',
    layer_replication: [[0, 1]],
    trainable_token_indices: [1],
    a_later_field: 1,
    r: 4,
  }).map(([field, value]) => [adapter('biases'), 'adapter_config.json', { [field]: value }]),
  ...[
    ['config.json', { is_causal: false }],
    ['config.json', { transformers_weights: 'other.safetensors' }],
    ['config.json', { auto_map: { AutoModel: 'own.Model' } }],
    ['generation_config.json', { repetition_penalty: 1.2 }],
    ['generation_config.json', { suppress_tokens: [5] }],
    ['generation_config.json', { forced_bos_token_id: 0 }],
    ['tokenizer_config.json', { tokenizer_class: 'BertweetTokenizer' }],
    ['tokenizer_config.json', { add_bos_token: true }],
    ['tokenizer_config.json', { added_tokens_decoder: { 900: { content: 'zork', single_word: true } } }, 'single_word'],
  ].map((edit) => [tinyPath('gpt2'), ...edit]),
];

const generate = async (folder) =>
  (await (await loadModel(device, folder)).generate(['The lens'], { maxNewTokens: 6 }))[0];

for (const [source, file, fields, name = Object.keys(fields)[0]] of REFUSED)
  test(`refused: ${name}`, () =>
    assertRejects(() => generate(edited(source, { [file]: fields })), RegExp(`\\b${name}\\b`), InputError));

test("generation stops at any of the checkpoint's own end tokens", async () => {
  const eos_token_id = Array.from({ length: 1000 }, (_, id) => id);
  assert.ok(await generate(modelFolder(tinyPath('gpt2'))));
  assert.is(await generate(edited(tinyPath('gpt2'), { 'generation_config.json': { eos_token_id } })), '');
});

test('a stored head is used only if it is the embeddings', async () => {
  const withHead = (change) =>
    editedModel('gpt2', {
      weight: (entry) =>
        entry.name.endsWith('wte.weight')
          ? [entry, { ...entry, name: 'lm_head.weight', values: entry.values.map(change) }]
          : entry,
    });
  assert.is(await generate(await withHead((value) => value)), await generate(modelFolder(tinyPath('gpt2'))));
  await assertRejects(async () => generate(await withHead((value) => 2 * value)), /head that differs/, InputError);
});

test('a model that has kept its weights packed notices when one is written to', async () => {
  const model = await loadModel(device, diskStore(tinyPath('bert')), { precision: 'f32' });
  const fresh = await loadModel(device, diskStore(tinyPath('bert')), { precision: 'f32' });
  const states = ({ forward }) => scope(device, () => forward([[5, 6, 7]]).read());
  const before = [await states(model), await states(model)][1];
  for (const { parameters } of [model, fresh])
    parameters.tensors.findLast(({ shape }) => shape.length === 2 && shape[0] !== shape[1]).clear();
  const after = await states(model);
  assert.not.equal(after, before);
  assert.equal(after, await states(fresh));
});

test.run();
