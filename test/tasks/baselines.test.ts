// The papers' baselines and ablations, against float64 arithmetic on the encoder's own states.

import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { noGrad } from '../../src/autograd/tape';
import { InputError, RunError } from '../../src/errors';
import { loadWeights } from '../../src/models/checkpoint';
import { Parameters, sliceOf } from '../../src/nn/parameters';
import { openRun } from '../../src/node/runs';
import { range, sum } from '../../src/numbers';
import { cort } from '../../src/tasks/cort/task';
import { readUnfiltered } from '../../src/tasks/gcre/format';
import { pairTags, TAGS, tagWords, wordsOf } from '../../src/tasks/gcre/tags';
import { gcre } from '../../src/tasks/gcre/task';
import { Tokenizer } from '../../src/text/tokenizer';
import { Predictor } from '../../src/train/predictor';
import { train } from '../../src/train/train';
import { assertClose, assertRejects } from '../support/assert';
import { memoryStore, testDevice, tiny } from '../support/suite';

const device = await testDevice();
const ROW = {
  sentence: 'Go is faster than Ruby at sorting.',
  target1: 'Go',
  target2: 'Ruby',
  aspect: 'sorting',
  label: 'better',
};

async function setUp(name, given) {
  const checkpoint = await tiny(name);
  const predictor = await Predictor.declare(
    device,
    cort,
    checkpoint,
    cort.schema.parse({ lr: 1, precision: 'f32', ...given }),
  );
  await predictor.initialize();
  const bare = new Parameters(device);
  const { backbone } = checkpoint.architecture.build(bare);
  await loadWeights(bare, checkpoint);
  const weight = await sliceOf(
    predictor.parameters.slots.find((slot) => slot.name === 'cort.classifier.weight'),
  ).read();
  /** The probabilities that the classifier gives to the means of these groups of a channel's states. */
  const classify = async (channel, groups) => {
    const states = await noGrad(device, () => backbone([channel]).read());
    const features = groups.flatMap((group) =>
      range(32).map((j) => sum(group.map((at) => states[32 * at + j] / group.length))),
    );
    assert.is(weight.length, 3 * features.length);
    const odds = range(3).map((label) =>
      Math.exp(sum(features.map((value, j) => value * weight[label * features.length + j]))),
    );
    return odds.map((value) => value / sum(odds));
  };
  return { predictor, classify, tokenizer: await Tokenizer.load(checkpoint.folder) };
}

const both = ({ cls, mask }) => [[cls], [mask]];
const ONE_CHANNEL = [
  [{ method: 'prompt' }, both],
  [{ without: 'mirror' }, both],
  [{ method: 'fine-tuning' }, ({ cls }) => [[cls]]],
  [{ method: 'multi-stage' }, ({ elements }) => elements],
];
const TWO_CHANNELS = [
  [{ without: 'module' }, both],
  [{ without: 'cls', xi: 0 }, ({ mask }) => [[mask]]],
  [{ without: 'mask', xi: 0 }, ({ cls }) => [[cls]]],
];

for (const name of ['bert', 'roberta', 'xlnet']) {
  test(`${name}: each baseline and ablation reads the states that the paper says`, async () => {
    for (const [given, groupsOf] of [...ONE_CHANNEL, ...TWO_CHANNELS]) {
      const { predictor, classify } = await setUp(name, given);
      const rows = [ROW, { ...ROW, target2: undefined }];
      const examples = rows.map(predictor.model.encode);
      const losses = [];
      for (const [i, { primary, mirror }] of examples.entries()) {
        const first = await classify(primary, groupsOf(primary));
        assert.is(
          Boolean(mirror),
          TWO_CHANNELS.some(([other]) => other === given),
        );
        losses.push(
          mirror ? -Math.log(first[0] * (await classify(mirror, groupsOf(mirror)))[1]) / 2 : -Math.log(first[0]),
        );
        if (!mirror) assertClose(Object.values((await predictor.predict(rows))[i].probabilities), first, 1e-5);
      }
      assertClose(
        await noGrad(device, () => predictor.model.loss(examples).read()),
        [sum(losses) / 2],
        1e-5,
        JSON.stringify(given),
      );
    }
  });
}

test('fine-tuning appends the elements, and Multi-Stage finds them in the sentence', async () => {
  const spelled = async (method) => {
    const { predictor, tokenizer } = await setUp('roberta', { method });
    return { ...predictor.model.encode(ROW).primary, decode: (ids) => tokenizer.decode(ids) };
  };
  const appended = await spelled('fine-tuning');
  assert.is(
    appended.ids
      .join()
      .split(/\b2\b/)
      .map((ids) => appended.decode(ids.split(',').map(Number).filter(Boolean)))
      .join('|'),
    `${ROW.sentence}| Go| Ruby| sorting|`,
  );
  const { ids, elements, decode } = await spelled('multi-stage');
  assert.equal(
    elements.map((positions) => decode(positions.map((at) => ids[at]))),
    ['Go', ' Ruby', ' sorting'],
  );
});

test('swap augmentation copies the rows that have a direction, and a baseline has no ablations', async () => {
  assert.equal(cort.augment([ROW, { ...ROW, label: 'same' }], { swap: true }), [
    { ...ROW, target1: 'Ruby', target2: 'Go', label: 'worse' },
  ]);
  await assertRejects(() => setUp('bert', { method: 'prompt', without: 'cls' }), /is for the method cort/, InputError);
});

const plain = (relations) => relations.map(({ targets, aspect }) => [...targets, aspect]);
const relation = (a, b, aspect) => ({ targets: [a, b], aspect });

test('tags mark the targets in text order, and pair up as a Cartesian product', () => {
  const sentence = "The D70's grip and flash beat the Rebel XT.";
  const words = [...wordsOf(sentence)];
  const tags = tagWords(sentence, words, [relation('rebel xt', 'D70', 'grip'), relation('D70', 'Rebel XT', 'flash')]);
  assert.equal(tags, [0, 1, 0, 0, 5, 0, 5, 0, 0, 3, 4, 0]);
  assert.equal(plain(pairTags(sentence, words, tags)), [
    ['D70', 'Rebel XT', 'grip'],
    ['D70', 'Rebel XT', 'flash'],
  ]);
  assert.equal(plain(pairTags(sentence, words, [0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 0])), [['Rebel XT', null, null]]);
  assert.equal(pairTags(sentence, words, [0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0]), []);
});

test('any tags give relations whose spans slice the sentence', () =>
  fc.assert(
    fc.property(
      fc.string({ unit: 'grapheme' }),
      fc.array(fc.nat(TAGS - 1), { minLength: 99, maxLength: 99 }),
      (sentence, tags) =>
        pairTags(sentence, [...wordsOf(sentence)], tags).every(
          ({ targets, spans }) => targets[0] && targets[0] === sentence.slice(...spans.targets[0]),
        ),
    ),
    { seed: 1 },
  ));

test('plain GPT-2 keeps what the filter would drop', () => {
  const output = ' A vs. B in size ; A vs. Zeiss in cost ; C vs.[] in[] ; nonsense ; A vs. B in';
  assert.equal(plain(readUnfiltered('A beats B in size', output, false)), [
    ['A', 'B', 'size'],
    ['A', 'Zeiss', 'cost'],
    ['C', null, null],
  ]);
});

for (const [method, name] of [
  ['tagger', 'bert'],
  ['crf', 'roberta'],
  ['crf', 'xlnet'],
]) {
  test(`a ${method} on ${name} learns two sentences, and answers every row`, async () => {
    const rows = [
      { sentence: 'Go is faster than Ruby at sorting.', relations: [relation('Go', 'Ruby', 'sorting')] },
      { sentence: 'This lens is sharper.', relations: [relation('This lens', null, null)] },
      { sentence: '', relations: [] },
    ];
    const store = memoryStore();
    const settings = { method, epochs: 30, lr: 1e-2, dropout: 0, precision: 'f32' };
    const { scores } = await train(device, gcre, {
      checkpoint: await tiny(name),
      data: { train: rows, valid: rows },
      store,
      settings,
    });
    assert.is(scores.f1, 1);
    const predictor = await (await openRun(store, gcre)).load(device, { precision: 'f32' });
    const predictions = await predictor.predict([rows[1], { sentence: 'a '.repeat(5000) }, rows[2]]);
    assert.equal(
      [plain(predictions[0].relations), predictions[1].truncated, predictions[2].relations],
      [[['This lens', null, null]], true, []],
    );
    const bias = predictor.parameters.slots.find((slot) => slot.name === 'tagger.classifier.bias');
    sliceOf(bias).write(Array(TAGS).fill(Number.NaN));
    await assertRejects(() => predictor.predict(rows), /not finite/, RunError);
  });
}

test.run();
