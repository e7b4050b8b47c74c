import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { tensor } from '../../src/autograd/tensor';
import { compsent08Table } from '../../src/data/compsent08';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readSafetensors } from '../../src/formats/safetensors';
import { sliceOf } from '../../src/nn/parameters';
import { Random } from '../../src/nn/random';
import { modelFolder } from '../../src/node/hub';
import { openRun } from '../../src/node/runs';
import { range } from '../../src/numbers';
import { cort } from '../../src/tasks/cort/task';
import { MARKS, readRelations, writeRelations } from '../../src/tasks/gcre/format';
import { relationGrammar } from '../../src/tasks/gcre/grammar';
import { likelyRelations } from '../../src/tasks/gcre/likely';
import { joinedPairs } from '../../src/tasks/gcre/rows';
import { substituted } from '../../src/tasks/gcre/substitute';
import { gcre } from '../../src/tasks/gcre/task';
import { Tokenizer } from '../../src/text/tokenizer';
import { Predictor } from '../../src/train/predictor';
import { accumulate } from '../../src/train/step';
import { train } from '../../src/train/train';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { memoryStore, testDevice, tiny } from '../support/suite';

const device = await testDevice();
const checkpoint = await tiny('gpt2');
const relation = (a, b, aspect = null) => ({ targets: [a, b], aspect });
const plain = (relations) => relations.map(({ targets, aspect }) => ({ targets, aspect }));
const write = (sentence, relations) =>
  writeRelations(sentence, relations)
    .map((pieces) => pieces.join(''))
    .join(MARKS.next);
const read = (...given) => plain(readRelations(...given));

test('targets are written in text order and spelling, and relations by where they are', () => {
  const relations = [
    relation('c', 'B', 'size'),
    relation(null, 'a'),
    relation('c', 'a', 'SIZE'),
    relation('c', 'a', 'cost'),
  ];
  assert.is(
    write('A and B beat C in size and cost', relations),
    ' A vs. C in size ; A vs. C in cost ; A vs.[] in[] ; B vs. C in size',
  );
});

test('the filter drops a relation unless each element is in the sentence, on word boundaries', () => {
  const output =
    ' the d200 vs. D1 in[] ; The D200 vs. d1x in zoom ; THE D200 vs. d1x in[] ; nonsense ;[] vs.[] in[] ; D1X vs. the d200 in[]';
  assert.equal(readRelations('😀 The D200 beats the D1X', output), [
    {
      ...relation('The D200', 'D1X'),
      spans: {
        targets: [
          [3, 11],
          [22, 25],
        ],
        aspect: null,
      },
    },
  ]);
});

const AWKWARD = [
  ['the zoom in town beats the flash in low light', [relation('zoom in town', 'flash', 'light')]],
  ['A beats B at focus in the dark', [relation('A', 'B', 'focus in the dark')]],
  ['Alien vs. Predator beats Freddy vs. Jason', [relation('Alien vs. Predator', 'Freddy vs. Jason')]],
  ['tea ; milk beats rum ; gin', [relation('tea ; milk', 'rum ; gin'), relation('milk', 'gin')]],
  ['[] beats {} and null', [relation('[]', '{}'), relation('null', null, '[]')]],
  ["Canon 's lens beats Nikon's (f/2.8)", [relation("Canon 's lens", "Nikon's", 'f/2.8')]],
  ['👍🏽 beats cafe\u0301 in 速度', [relation('👍🏽', 'cafe\u0301', '速度')]],
];

const gpt2 = await Tokenizer.load(modelFolder('openai-community/gpt2'));
const marks = Object.fromEntries(Object.entries(MARKS).map(([name, text]) => [name, gpt2.encode(text)]));
const END = 50256;

for (const [sentence, relations] of AWKWARD) {
  test(`"${sentence}" survives writing, the grammar, decoding and the filter`, () => {
    const ids = writeRelations(sentence, relations).flatMap((pieces, i) =>
      [...(i ? [MARKS.next] : []), ...pieces].flatMap((piece) => gpt2.encode(piece)),
    );
    let grammar = relationGrammar(sentence, gpt2, marks, END);
    for (const id of [...ids, END]) {
      assert.ok(grammar.allowed.includes(id), gpt2.decode([id]));
      grammar = grammar.after(id);
    }
    assert.equal(read(sentence, gpt2.decode(ids)), relations);
  });
}

test('output that never ends keeps its whole relations, once each', () => {
  assert.equal(read('A beats B in size and weight', ' A vs. B in[] ; A vs. B in[] ; A vs. B in size', false), [
    relation('A', 'B'),
  ]);
});

test('whatever the grammar allows parses, with offsets, and it always allows something', () => {
  const words = fc.array(
    fc.constantFrom(
      'in',
      'vs.',
      ';',
      'zoom',
      'Zoom',
      "n't",
      '[]',
      '😀',
      'é',
      '<|endoftext|>',
      '(a)',
      '\n',
      '相机',
      'ǅ\u0301',
    ),
    { maxLength: 8 },
  );
  fc.assert(
    fc.property(words, fc.iterator(fc.nat(), { minLength: Number.POSITIVE_INFINITY }), (list, choices) => {
      const sentence = list.join(' ').trimEnd();
      let grammar = relationGrammar(sentence, gpt2, marks, END);
      const ids = [];
      while (ids.at(-1) !== END) {
        const { allowed } = grammar;
        assert.ok(allowed.length);
        ids.push(ids.length && allowed.includes(END) ? END : allowed[choices.next().value % allowed.length]);
        grammar = grammar.after(ids.at(-1));
      }
      const relations = readRelations(sentence, gpt2.decode(ids.slice(0, -1)));
      assert.is(relations.length > 0, ids.length > 1);
      for (const { targets, aspect, spans } of relations) {
        assert.equal(
          [...spans.targets, spans.aspect].map((span) => span && sentence.slice(...span)),
          [...targets, aspect],
        );
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a relation's probability is that of all the outputs that have it, and a second guess at it is dropped", () => {
  const outputs = [
    [' B vs. C in size', 0.15],
    [' A vs. the C in size ; B vs. C in size', 0.16],
    [' the C vs. A in size', 0.14],
    [' A vs. C in size', 0.27],
    ['', 0.28],
  ];
  const readings = outputs.map(([text, probability]) => ({
    relations: readRelations('A and B beat the C in size', text),
    probability,
  }));
  const [first, second] = [relation('A', 'the C', 'size'), relation('B', 'C', 'size')];
  assert.equal(
    [0.2, 0.305, 0.35].map((threshold) => plain(likelyRelations(readings, threshold))),
    [[first, second], [second], []],
  );
});

test('substitution changes an element in the sentence and in every relation, for one of its kind', () => {
  const row = {
    sentence: 'Tea beats the rum in taste, and it beats it in tea time',
    relations: [relation('the rum', 'it', 'taste'), relation('the rum', 'Tea', 'tea time')],
  };
  const donors = [{ sentence: 'Go beats my Ruby on speed', relations: [relation('Go', 'my Ruby', 'speed')] }];
  // "it" is there twice, and "Tea" is also inside an aspect.
  assert.equal(substituted(row, donors, 1, new Random(0)), {
    sentence: 'Tea beats my Ruby in speed, and it beats it in tea time',
    relations: [relation('my Ruby', 'it', 'speed'), relation('my Ruby', 'Tea', 'tea time')],
  });
  const changed = range(400).filter(
    (seed) => !substituted(row, donors, 0.25, new Random(seed)).sentence.includes('rum'),
  );
  assert.ok(Math.abs(changed.length - 100) < 30);
  assert.equal(substituted(donors[0], donors, 1, new Random(0)), donors[0], 'a stand-in is new to the sentence');
});

test('the score is micro F1 over sets, with unordered targets and no letter case', () => {
  const rows = [[relation('A', 'B', 'x')], [relation('A', null), relation('C', 'D')], []].map((relations) => ({
    relations,
  }));
  const predictions = [
    [relation('b', 'a', 'X'), relation('A', 'B', 'x')],
    [relation(null, 'A'), relation('C', 'D', 'y')],
    [relation('E', 'F')],
  ];
  const { precision, recall, f1, byRelations } = gcre.score(
    rows,
    predictions.map((relations) => ({ relations })),
  );
  assert.equal([precision, recall, f1], [2 / 4, 2 / 3, 4 / 7]);
  assert.equal(
    Object.entries(byRelations).map(([count, scores]) => [count, scores.f1]),
    [
      ['0', 0],
      ['1', 1],
      ['2', 0.5],
    ],
  );
});

test('labelled rows are grouped by sentence, and rows to predict are not', async () => {
  const table = sourceOf('f', 'text,target1,target2\nS,a,b\nT,,\nS,B,A\nS,c,nan\n');
  assert.equal(
    (await gcre.read(table, { labelled: true })).map(({ relations }) => relations),
    [[relation('a', 'b'), relation('c', null)], []],
  );
  assert.equal(
    (await gcre.read(sourceOf('f', 'text\nS\nS\n'), { labelled: false })).map(({ sentence }) => sentence),
    ['S', 'S'],
  );
});

test('augmentation joins two different sentences and their relations', () => {
  const rows = ['a', 'b', 'c'].map((name) => ({ sentence: name, relations: [relation(name, null)] }));
  const joined = joinedPairs(rows, 30, 0);
  assert.is(new Set(joined.map(({ sentence }) => sentence)).size, 6);
  for (const { sentence, relations } of joined)
    assert.is(relations.map(({ targets }) => targets[0]).join(' '), sentence);
});

test("CompSent-08's format, with its slips", async () => {
  const records = [
    '*****\nplain\n<cs-1>\nOne caf\xe9 . \n</cs-1>.\n 1_x ( y ) 1_z 2_p 2_q 3_size (more)\n1_x ( y ) 2_p 3_size (less)\n',
    '<cs-1><cs-2>\nTwo\n/cs-2>\nstray (like)\n2_r\n',
    '<cs-3>\nNo entity\n</cs-3>\n3_size (most)\n<cs-4>\nNo relation\n</cs-4>\n',
  ];
  const bytes = Buffer.from(records.join(''), 'latin1');
  const lines = ['train', 'valid', 'test'].flatMap((split) =>
    compsent08Table(bytes, split).split('\r\n').slice(1).filter(Boolean),
  );
  assert.equal(lines.sort(), ['One café .,x ( y ),p,size', 'One café .,x ( y ),q,size', 'Two,,r,']);
});

async function untrained(settings) {
  const parsed = gcre.schema.parse({ lr: 1, precision: 'f32', ...settings });
  return (await Predictor.declare(device, gcre, checkpoint, parsed, { trainable: true })).load();
}

const ROWS = [0, 2, 3, 5].map((i) => ({ sentence: AWKWARD[i][0], relations: AWKWARD[i][1] }));

async function assertLossAddsUp(constrainLoss) {
  const { model, parameters } = await untrained({ freezeWords: 'false', constrainLoss });
  const examples = ROWS.map(model.encode);
  const tokenizer = await Tokenizer.load(checkpoint.folder);
  assert.is(tokenizer.decode(examples[3].input), ` ${ROWS[3].sentence} comparative relations tuple:<|endoftext|>`);
  assert.is(tokenizer.decode(examples[3].output), " Canon 's lens vs. Nikon's in f/2.8<|endoftext|>");
  const run = (maxTokens) => {
    for (const weight of parameters.tensors) weight.hasGrad = false;
    const loss = scope(device, () => accumulate(examples, model.loss, maxTokens, tensor(device, [1])).read());
    return Promise.all([loss, ...parameters.slots.map((slot) => sliceOf(slot, slot.arena.grad).read())]);
  };
  const [whole, parts] = [await run(4096), await run(examples[0].tokens + examples[1].tokens)];
  for (const [i, want] of whole.entries()) assertClose(parts[i], want, 1e-5, `tensor ${i}`);
}

test('the loss is on the output alone, and is the same whole or in unequal parts', () => assertLossAddsUp(false));
test('so is the constrained loss', () => assertLossAddsUp(true));

test('endless output, a sentence longer than the context and empty text each have a result', async () => {
  const sentences = [
    'a b c',
    `${'word '.repeat(200_000)}end`,
    'x'.repeat(5000),
    '😀'.repeat(500),
    '',
    ' \ud83d<|endoftext|>',
  ];
  for (const decoding of ['filter', 'constrained', 'likely']) {
    const predictor = await untrained({ decoding, maxOutput: 6 });
    const predictions = await predictor.predict(sentences.map((sentence) => ({ sentence })));
    assert.equal(
      predictions.map(({ truncated }) => truncated),
      [false, true, true, true, false, false],
    );
    if (decoding === 'filter') assert.equal(predictions[0], { relations: [], truncated: false, unfinished: true });
    else assert.equal(predictions[4], { relations: [], truncated: false, unfinished: false });
  }
  const { model } = await untrained({ maxOutput: 40 });
  const cut = model.encode({
    sentence: `a beats b ${'word '.repeat(500)}c`,
    relations: [relation('a', 'b'), relation('a', 'c')],
  });
  assert.ok(cut.tokens <= 256 && cut.sentence.endsWith('word'));
  assert.equal(cut.output, model.encode({ sentence: 'a beats b', relations: [relation('a', 'b')] }).output);
  const many = model.encode({ sentence: 'a', relations: range(30).map((i) => relation('a', `${i}`)) });
  assert.ok(many.truncated && many.output.length <= 40);
});

test('a tiny model learns awkward rows, under each decoding, and resumes to the same bits', async () => {
  const settings = { epochs: 25, batchSize: 4, lr: 1e-2, freezeWords: false, maxOutput: 60, precision: 'f32' };
  const data = { train: range(6).flatMap(() => ROWS), valid: ROWS };
  const [store, broken, controller] = [memoryStore(), memoryStore(), new AbortController()];
  await train(device, gcre, { checkpoint, data, store, settings });
  const run = await openRun(store, gcre);
  for (const decoding of ['filter', 'constrained', 'likely']) {
    const predictions = await (await run.load(device, { decoding, precision: 'f32' })).predict(ROWS);
    assert.equal(
      predictions.map(({ relations }) => plain(relations)),
      ROWS.map(({ relations }) => relations),
      decoding,
    );
  }
  const onProgress = ({ step }) => step === 15 && controller.abort(new Error('stop'));
  await assertRejects(
    () => train(device, gcre, { checkpoint, data, store: broken, settings, onProgress, signal: controller.signal }),
    /stop/,
  );
  await train(device, gcre, { checkpoint, data, store: broken });
  assertSameBits(broken.files.get('model.safetensors'), store.files.get('model.safetensors'));
  await assertRejects(() => openRun(store, cort), /holds a gcre model/, InputError);
});

test('with substitution and the constrained loss, a tiny model finds names where it has never seen them', async () => {
  const names = ['tea', 'rum', 'gin', 'milk', 'it', 'zoom'];
  const row = (a, b) => ({ sentence: `so ${a} beats ${b}`, relations: [relation(a, b)] });
  const nothing = { sentence: 'so it rained', relations: [] };
  const seen = [nothing, ...range(3).map((i) => row(names[2 * i], names[2 * i + 1]))];
  const data = { train: range(16).flatMap(() => seen), valid: [nothing, row('rum', 'gin'), row('zoom', 'tea')] };
  const settings = { epochs: 20, lr: 1e-2, prompt: '', substitute: 0.7, constrainLoss: true, decoding: 'likely' };
  const { scores } = await train(device, gcre, { checkpoint, data, store: memoryStore(), settings });
  assert.equal([scores.f1, scores.leftAlone], [1, 1]);
});

test('by default the word table stays as it was, and has no optimizer state', async () => {
  const [store, controller] = [memoryStore(), new AbortController()];
  const options = { checkpoint, data: { train: ROWS, valid: ROWS }, store, settings: { epochs: 2, maxOutput: 40 } };
  const onProgress = ({ kind }) => kind === 'validation' && controller.abort(new Error('stop'));
  await assertRejects(() => train(device, gcre, { ...options, onProgress, signal: controller.signal }), /stop/);
  const { tensors } = await readSafetensors(await store.open('checkpoint.safetensors'));
  const state = async (name) => {
    const [now, before] = [await tensors.get(name).read(), await checkpoint.weights.tensors.get(name).read()];
    return [now.every((value, i) => value === before[i]), tensors.has(`moment1.${name}`)];
  };
  assert.equal(
    [await state('transformer.wte.weight'), await state('transformer.wpe.weight')],
    [
      [true, false],
      [false, true],
    ],
  );
  assert.is((await train(device, gcre, options)).steps, 2);
});

test('each task refuses the other kind of model', async () => {
  const data = { train: ROWS, valid: ROWS };
  await assertRejects(
    async () => train(device, gcre, { checkpoint: await tiny('roberta'), data, store: memoryStore() }),
    /needs a decoder/,
    InputError,
  );
  await assertRejects(
    () => train(device, cort, { checkpoint, data, store: memoryStore() }),
    /needs an encoder/,
    InputError,
  );
});

test.run();
