import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { tensor } from '../../src/autograd/tensor';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { loadWeights, openCheckpoint } from '../../src/models/checkpoint';
import { sliceOf } from '../../src/nn/parameters';
import { openDataset } from '../../src/node/datasets';
import { largestMagnitude } from '../../src/numbers';
import { decide, flip } from '../../src/tasks/cort/decide';
import { opposite, renamed, swapped } from '../../src/tasks/cort/rows';
import { cort } from '../../src/tasks/cort/task';
import { Predictor } from '../../src/train/predictor';
import { accumulate } from '../../src/train/step';
import { resolveSettings } from '../../src/train/train';
import { assertClose, assertRejects } from '../support/assert';
import { editedModel } from '../support/files';
import { readTensors, testDevice, tiny, tinyPath } from '../support/suite';

const device = await testDevice();

/** The tiny encoder under the head that PyTorch ran. */
async function reference(name, head = 'linear') {
  const file = head === 'linear' ? 'cort.safetensors' : 'verbalizer.safetensors';
  const { tensors, metadata } = await readTensors(tinyPath(name), file);
  const checkpoint = await tiny(name);
  const settings = cort.schema.parse({ lr: 1, precision: 'f32', head, ...JSON.parse(metadata.settings) });
  const predictor = await Predictor.declare(device, cort, checkpoint, settings, {
    trainable: true,
  });
  await predictor.initialize();
  // The verbalizer's classifier is not random, so it keeps the values that versus gave it.
  const drawn = head === 'linear' ? 'cort.' : 'cort.comparator';
  const slots = predictor.parameters.slots.filter((slot) => slot.name.startsWith(drawn));
  await loadWeights(predictor.parameters, { ...checkpoint, weights: { tensors } }, slots);
  const rows = JSON.parse(metadata.rows).map(([sentence, target1, target2, aspect, label]) => ({
    sentence,
    target1,
    target2,
    aspect,
    label,
  }));
  return { predictor, rows, want: (key) => tensors.get(key).read() };
}

for (const name of ['bert', 'roberta', 'xlnet']) {
  // 150 tokens cut the five rows into unequal parts.
  for (const maxTokens of [4096, 150]) {
    test(`${name}: the loss and every gradient match the paper's equations in PyTorch, in parts of ${maxTokens} tokens`, async () => {
      const { predictor, rows, want } = await reference(name);
      const { model, parameters } = predictor;
      const loss = await scope(device, () =>
        accumulate(rows.map(model.encode), model.loss, maxTokens, tensor(device, [1])).read(),
      );
      assertClose(loss, await want('loss'), 2e-4, 'loss');
      const gradients = await Promise.all(parameters.slots.map((slot) => want(`grad.${slot.name}`)));
      const floor = 3e-7 * largestMagnitude(gradients.map(largestMagnitude));
      for (const [i, slot] of parameters.slots.entries())
        assertClose(await sliceOf(slot, slot.arena.grad).read(), gradients[i], 2e-4, slot.name, floor);
    });
  }

  test(`${name}: the more confident channel decides`, async () => {
    const { predictor, rows, want } = await reference(name);
    const expected = await want('probabilities');
    for (const [i, { probabilities, score }] of (await predictor.predict(rows.slice(0, 4))).entries()) {
      const [primary, [worse, better, same]] = [0, 3].map((at) => [...expected.subarray(6 * i + at, 6 * i + at + 3)]);
      const winner = Math.max(...primary) > Math.max(worse, better, same) ? primary : [better, worse, same];
      assertClose([...Object.values(probabilities), score], [...winner, Math.max(...winner)], 1e-5);
    }
  });

  test(`${name}: swapping the targets flips every answer exactly, whatever the text`, async () => {
    const { predictor, rows } = await reference(name);
    const odd = [
      { sentence: '.', target1: 'a', target2: 'b' },
      { sentence: '相机 👍🏽 \ud83d', target1: '👍🏽', target2: '相机' },
      { sentence: 'Tea or tea?', target1: 'Tea', target2: 'tea' },
      { sentence: `${'filler '.repeat(900)}cats beat ${'filler '.repeat(900)}dogs`, target1: 'dogs', target2: 'cats' },
    ];
    const all = [...rows, ...odd, ...(await cort.read(await openDataset('sample', 'test'), { labelled: true }))];
    const [given, reversed] = [await predictor.predict(all), await predictor.predict(all.map(swapped))];
    assert.equal(reversed, given.map(flip));
    assert.equal([given[4].label, given[8].truncated, given[9].truncated], ['same', true, false]);
  });
}

for (const name of ['bert', 'roberta']) {
  test(`${name}: the verbalizer starts from the masked-LM head, and its loss and gradients match PyTorch`, async () => {
    const { predictor, rows, want } = await reference(name, 'verbalizer');
    const { model, parameters } = predictor;
    const classifier = parameters.slots.find((slot) => slot.name === 'cort.classifier.weight');
    assertClose(await sliceOf(classifier).read(), await want(classifier.name), 1e-6, classifier.name);
    const loss = await scope(device, () =>
      accumulate(rows.map(model.encode), model.loss, 4096, tensor(device, [1])).read(),
    );
    assertClose(loss, await want('loss'), 2e-4, 'loss');
    for (const slot of parameters.slots.filter(({ shape }) => shape.length === 1))
      assertClose(await sliceOf(slot, slot.arena.grad).read(), await want(`grad.${slot.name}`), 2e-4, slot.name, 1e-7);
  });
}

test('the verbalizer is the default for CORT itself, wherever the checkpoint has a tied masked-LM head', async () => {
  const headOf = (checkpoint, given = {}) => resolveSettings(cort, checkpoint, given).head;
  const [bert, roberta, xlnet] = await Promise.all(['bert', 'roberta', 'xlnet'].map(tiny));
  const edited = async (changes) => openCheckpoint(await editedModel('bert', changes));
  const headless = await edited({ weight: (entry) => (entry.name.startsWith('cls.') ? [] : entry) });
  const untied = await edited({ config: { tie_word_embeddings: false } });
  assert.equal(
    [bert, roberta, xlnet, headless, untied].map((checkpoint) => headOf(checkpoint)),
    ['verbalizer', 'verbalizer', 'linear', 'linear', 'linear'],
  );
  for (const given of [{ method: 'prompt' }, { without: 'cls' }, { head: 'linear' }])
    assert.is(headOf(bert, given), 'linear');
  assert.throws(() => headOf(headless, { head: 'verbalizer' }), /no tied masked-LM head/);
  const maskless = resolveSettings(cort, bert, { head: 'verbalizer', method: 'fine-tuning' });
  await assertRejects(() => Predictor.declare(device, cort, bert, maskless), /reads the \[MASK\] state/, InputError);
});

test("RoBERTa's input may have 512 tokens, and at 513 only the sentence is cut", async () => {
  const { encode } = (await reference('roberta')).predictor.model;
  const row = (words) => encode({ sentence: `${' a'.repeat(words)} x`, target1: 'x', target2: 'y' });
  const fits = 512 - row(0).primary.ids.length;
  const [full, over] = [row(fits), row(fits + 1)];
  assert.equal([full.primary.ids.length, full.truncated, over.truncated], [512, false, true]);
  assert.equal(over.primary, full.primary);
  assert.throws(
    () => encode({ sentence: 'a', target1: 'x '.repeat(600), where: 'f, line 3' }),
    /f, line 3: the targets and the aspect alone/,
  );
});

test('a tie between channels that disagree is "same", and swapping channels always flips', () => {
  assert.is(decide([0.6, 0.3, 0.1], [0.6, 0.3, 0.1]).label, 'same');
  assert.equal(
    [decide([0.6, 0.3, 0.1], [0.3, 0.6, 0.1]).label, decide([0.6, 0.3, 0.1], [0.7, 0.2, 0.1]).label],
    ['better', 'worse'],
  );
  assert.throws(() => decide([Number.NaN, 0, 0], [1, 0, 0]), /not finite/);
  const channel = fc.array(fc.nat(3), { minLength: 3, maxLength: 3 });
  fc.assert(
    fc.property(channel, channel, (a, b) => decide(a, b).label === opposite(decide(b, a).label)),
    { seed: 1, numRuns: 500 },
  );
});

test('renaming exchanges whole mentions of the targets, and keeps the label', () => {
  const row = {
    sentence: 'Go beats c++ at cargo, so go.',
    target1: 'go',
    target2: 'C++',
    aspect: 'cargo',
    label: 'better',
  };
  assert.equal(renamed(row), { ...row, sentence: 'c++ beats Go at cargo, so c++.', target1: 'C++', target2: 'go' });
  for (const change of [
    { target2: undefined },
    { target2: 'Rust' },
    { target2: 'go' },
    { target2: 'so go' },
    { aspect: 'c++ at' },
  ]) {
    assert.equal(renamed({ ...row, ...change }), { ...row, ...change });
  }
});

test('rows: either set of column names, labels in any case, and missing elements', async () => {
  const read = async (text, options) =>
    (await cort.read(sourceOf('f', text), { labelled: true, ...options })).map(({ where: _, ...row }) => row);
  const want = [{ sentence: 'S', target1: 'A', target2: undefined, aspect: undefined, label: 'worse' }];
  assert.equal(await read('object_b,object_a,aspect,sentence,most_frequent_label\nnan,A,,S,WORSE'), want);
  assert.equal(await read('text,target1,target2,label\nS,A,, Worse'), want);
  assert.equal(
    await read('review,text,target1,target2,label\nS,T,A,,worse', { columns: { sentenceColumn: 'Review' } }),
    want,
  );
  await assertRejects(
    () => read('text,target1,target2,label\nS,A,B,worse', { columns: { aspectColumn: 'topic' } }),
    /no column "topic"/,
    InputError,
  );
  await assertRejects(
    () => read('text,target1,target2,label\nS,A,B,worse\nS,A,B,NONE'),
    /f, line 3: unknown label "NONE"/,
    InputError,
  );
});

test('scores: macro F1 is over the classes in the gold labels', () => {
  const rows = ['better', 'better', 'better', 'worse'].map((label) => ({ label }));
  const predictions = ['better', 'better', 'same', 'better'].map((label, i) => ({
    label,
    channelsAgree: i > 0,
    truncated: i < 2,
  }));
  assert.equal(cort.score(rows, predictions), {
    accuracy: 0.5,
    macroF1: 1 / 3,
    f1: { better: 2 / 3, worse: 0 },
    channelAgreement: 0.75,
    rows: 4,
    truncated: 2,
  });
});

test("under its own head, the paper's checkpoints get its Appendix A.1, and others the usual weights", () => {
  const recipe = (model) => {
    const checkpoint = { folder: { name: model }, config: {}, architecture: { hiddenSize: 768 } };
    const { lr, lambda, mu, xi, headDropout } = resolveSettings(cort, checkpoint, { head: 'linear' });
    return [lr, lambda, mu, xi, headDropout];
  };
  assert.equal(recipe('FacebookAI/roberta-base'), [1e-5, 0.5, 0.5, 1, 0.1]);
  assert.equal(recipe('bert-base-uncased'), [1e-4, 0.9, 0.1, 1, 0]);
  assert.equal(recipe('xlnet/xlnet-base-cased'), [1e-5, 1, 1, 1, 0.1]);
  assert.equal(recipe('google-bert/bert-base-cased').slice(1), [0.5, 0.5, 1, 0.1]);
});

test.run();
