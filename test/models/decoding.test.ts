import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { tensor } from '../../src/autograd/tensor';
import { withGuards } from '../../src/bench/guards';
import { RunError } from '../../src/errors';
import { chooseKernels } from '../../src/gpu/choice';
import { loadWeights, openCheckpoint } from '../../src/models/checkpoint';
import { generate } from '../../src/models/decoding';
import { languageLoss } from '../../src/models/loss';
import { search } from '../../src/models/search';
import { Parameters } from '../../src/nn/parameters';
import { Random } from '../../src/nn/random';
import { modelFolder } from '../../src/node/hub';
import { offsetsOf, range, sum } from '../../src/numbers';
import { argmax, NOT_FINITE } from '../../src/ops/decoding';
import generations from '../fixtures/generations.json';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { testDevice, tinyPath, withFields } from '../support/suite';

const device = await testDevice();
const TINY = 'weights/reference/gpt2';
const { prompts } = generations[TINY];
const other = chooseKernels(device.adapter, !device.cpu);
const STYLES = { usual: device.kernels, other, 'barrier-only': { ...other, subgroup: false, lanes: 64, headLanes: 1 } };

async function load(model, precision = 'f32') {
  const checkpoint = await openCheckpoint(modelFolder(model));
  const parameters = new Parameters(device, { precision });
  const { architecture } = checkpoint;
  const { backbone, addHead } = architecture.build(parameters);
  const head = addHead();
  await loadWeights(parameters, checkpoint);
  return { parameters, architecture, backbone, head };
}

/** For each prompt, its output and the logits of each of its steps. */
async function decodeWatching(decoder, some, options) {
  const steps = some.map(() => []);
  const onLogits = (logits, rows) => {
    for (const [row, prompt] of rows.entries()) steps[prompt].push(logits.rows(row, 1).read());
  };
  const outputs = await generate(decoder, some, { ...options, onLogits });
  return Promise.all(outputs.map(async (output, i) => ({ ...output, logits: await Promise.all(steps[i]) })));
}

const decoder = await load(tinyPath('gpt2'));

for (const [model, { prompts, outputs, ...options }] of Object.entries(generations)) {
  test(`${model}: 50 prompts give transformers' tokens, batched and one at a time`, async () => {
    const loaded = await load(model);
    const run = async (some) =>
      (await generate(loaded, some, options)).map(({ ids, ended }) => (ended ? [...ids, options.endId] : ids));
    assert.ok(new Set(outputs.map(({ length }) => length)).size > 2, 'rows should finish at different steps');
    assert.equal(await run(prompts), outputs);
    for (const [i, prompt] of prompts.entries()) assert.equal(await run([prompt]), [outputs[i]]);
    loaded.parameters.dispose();
  });
}

const END = 0;
/** Allows the end, and three tokens that depend on the last. */
const following = (last) => ({
  allowed: [END, ...range(3).map((i) => 1 + ((7 * last + 50 * i) % 400))],
  after: following,
});

/** In float64, from an uncached pass: the shares of each sequence's `allowed` tokens in its next one. */
async function sharesAfter(sequences, allowed) {
  const rows = offsetsOf(sequences.map(({ length }) => length))
    .slice(1)
    .map((end) => end - 1);
  const logits = await scope(device, () =>
    decoder
      .head(
        decoder.backbone(
          sequences.map((ids) => ({ ids })),
          { rows },
        ),
      )
      .read(),
  );
  return allowed.map((ids, row) => {
    const weights = ids.map((id) => Math.exp(logits[(row * logits.length) / rows.length + id]));
    return weights.map((weight) => weight / sum(weights));
  });
}

/** Every output of `following` with up to `most` tokens and its probability, by its ids. One that has ended has END. */
async function everyOutput(prompt, most) {
  const all = new Map();
  for (let level = [{ ids: [], probability: 1 }]; level[0].ids.length < most;) {
    const sequences = level.map(({ ids }) => [...prompt, ...ids]);
    const allowed = sequences.map((ids) => following(ids.at(-1)).allowed);
    const shares = await sharesAfter(sequences, allowed);
    const next = level.flatMap(({ ids, probability }, row) =>
      allowed[row].map((id, i) => ({ ids: [...ids, id], probability: probability * shares[row][i] })),
    );
    for (const { ids, probability } of next) all.set(`${ids}`, probability);
    level = next.filter(({ ids }) => ids.at(-1) !== END);
  }
  return all;
}

const SEARCHED = [[5], [9, 8, 7, 6], range(11)];
const OUTPUTS = await Promise.all(SEARCHED.map((prompt) => everyOutput(prompt, 6)));
const searching = (loaded, some, floor, maxNewTokens = 6) =>
  search(loaded, some, { maxNewTokens, endId: END, floor, constraints: some.map((ids) => following(ids.at(-1))) });

async function assertSearches(loaded, floor, tolerance) {
  for (const [i, outcomes] of (await searching(loaded, SEARCHED, floor)).entries()) {
    const isFollowed = (ids) =>
      !ids.length || (ids.at(-1) !== END && ids.length < 6 && OUTPUTS[i].get(`${ids}`) >= floor);
    const want = [...OUTPUTS[i]].filter(([key, probability]) => {
      const ids = key.split(',').map(Number);
      return isFollowed(ids.slice(0, -1)) && !isFollowed(ids) && probability >= floor / 64;
    });
    const got = new Map(outcomes.map(({ ids, ended, probability }) => [`${ended ? [...ids, END] : ids}`, probability]));
    assert.is(outcomes.length, want.length);
    for (const [key, probability] of want) assertClose([got.get(key)], [probability], tolerance, key);
  }
}

for (const [style, kernels] of Object.entries(STYLES)) {
  const inStyle = (name, work) => test(`${name}, on the ${style} kernels`, () => withFields(device, { kernels }, work));

  inStyle("cached logits equal uncached ones, and do not depend on the row's batch", async () => {
    const some = [prompts[0], prompts[6], range(65), ...prompts.slice(7, 14)];
    const batched = await withGuards(device, () =>
      decodeWatching(decoder, some, { maxNewTokens: 6, endId: generations[TINY].endId }),
    );
    for (const [i, prompt] of some.slice(0, 3).entries()) {
      const { ids, logits } = batched[i];
      const [alone] = await decodeWatching(decoder, [prompt], { maxNewTokens: logits.length });
      const uncached = await scope(device, () => decoder.head(decoder.backbone([{ ids: [...prompt, ...ids] }])).read());
      for (const [step, got] of logits.entries()) {
        const row = prompt.length - 1 + step;
        assertClose(got, uncached.subarray(row * got.length, (row + 1) * got.length), 1e-5, 'uncached');
        assertClose(got, alone.logits[step], 1e-5, 'alone');
      }
    }
  });

  inStyle('a search finds the outputs above its floor, with their uncached probabilities', async () => {
    for (const floor of [0.02, 1e-4]) await withGuards(device, () => assertSearches(decoder, floor, 1e-4));
  });

  inStyle('argmax takes the first of equals, keeps to its candidates, and reports what is not finite', async () => {
    for (const width of [1, 3, 63, 64, 65, 769]) {
      const rows = range(4).map((row) =>
        Array.from(new Random(width, row).uniform(width), (value) => Math.round(value) - 1e4),
      );
      const allowed = rows.map((_, row) =>
        range(width)
          .filter((column) => column % 4 === row || column === width - 1)
          .reverse(),
      );
      const first = (row, columns) => columns.toSorted((a, b) => row[b] - row[a] || a - b)[0];
      const run = async (values, candidates) => [
        ...(await scope(device, () => argmax(tensor(device, values.flat(), [4, width]), candidates).read())),
      ];
      assert.equal(
        await run(rows),
        rows.map((row) => first(row, range(width))),
      );
      assert.equal(
        await run(rows, allowed),
        rows.map((row, i) => first(row, allowed[i])),
      );
      const broken = [Number.NaN, Number.POSITIVE_INFINITY, 0, Number.NEGATIVE_INFINITY].map((value, i) =>
        rows[i].with(width - 1, value),
      );
      assert.equal(await run(broken), [NOT_FINITE, NOT_FINITE, width - 1, NOT_FINITE]);
    }
  });
}

test('buffers full of NaN give the same bits, on lengths 3 and 65', async () => {
  const run = async () =>
    (await decodeWatching(decoder, [range(3), range(65)], { maxNewTokens: 4 })).flatMap(({ logits }) => logits);
  const [clean, stale] = [await run(), await withGuards(device, run)];
  for (const [i, logits] of clean.entries()) assertSameBits(stale[i], logits);
});

(device.supports('f16') ? test : test.skip)('f16 logits follow the f32 ones', async () => {
  const only = (id) => ({ allowed: [id], after: only });
  const run = async (loaded) =>
    (await decodeWatching(loaded, [prompts[3]], { maxNewTokens: 8, constraints: [only(7)] }))[0].logits.map(
      ([logit]) => logit,
    );
  assertClose(await run(await load(TINY, 'f16')), await run(decoder), 2e-2);
});

(device.supports('f16') ? test : test.skip)('so do the probabilities of an f16 search', async () =>
  assertSearches(await load(TINY, 'f16'), 0.02, 5e-2),
);

test('a search that outgrows a binding goes on in further caches, and one stops at the end of the context', async () => {
  await withFields(device, { bindingLimit: 2 ** 16 }, () => assertSearches(decoder, 1e-3, 1e-4));
  const outcomes = await searching(decoder, [range(255), range(256)], 0.01);
  assert.equal(
    outcomes.map((some) => some.map(({ ids }) => ids.length)),
    [[0, 1, 1, 1], []],
  );
});

test('a constrained loss sets each label against its own list alone, whether or not that has it', async () => {
  const batch = [
    { ids: [3, 4, 5], labels: [undefined, 5, 9] },
    { ids: [6, 7], labels: [7, 30] },
  ];
  const shares = await sharesAfter(
    [[3, 4], [3, 4, 5], [6]],
    [
      [5, 1, 2],
      [9, 40],
      [7, 9, 300],
    ],
  );
  const allowed = [[1, 5, 2], [40], [300, 9, 7], []];
  const got = await scope(device, () => languageLoss(decoder.backbone, decoder.head, batch, undefined, allowed).read());
  assertClose(got, [-sum(shares.map(([share]) => Math.log(share))) / 4], 1e-5);
});

test('a finished row leaves the batch, and a row stops when it fills the context', async () => {
  const outputs = await decodeWatching(decoder, [range(254), range(256), range(3)], { maxNewTokens: 5 });
  assert.equal(
    outputs.map(({ ids, logits, ended }) => [ids.length, logits.length, ended]),
    [
      [2, 2, false],
      [0, 0, false],
      [5, 5, false],
    ],
  );
});

test('prompts whose cache would exceed a binding are decoded in several batches', async () => {
  const { outputs, endId, maxNewTokens } = generations[TINY];
  const got = await withFields(device, { bindingLimit: 2 ** 15 }, () =>
    generate(decoder, prompts.slice(0, 12), { endId, maxNewTokens }),
  );
  assert.equal(
    got.map(({ ids }) => ids),
    outputs.slice(0, 12).map((ids) => ids.filter((id) => id !== endId)),
  );
});

test('bad prompts and broken weights are errors, and changed weights are noticed', async () => {
  for (const prompt of [[], range(257), [421], [undefined]])
    await assertRejects(() => generate(decoder, [prompt], { maxNewTokens: 1 }), /generate:|embedding:/);
  const broken = await load(TINY);
  await generate(broken, [[1]], { maxNewTokens: 1 });
  const matrix = broken.parameters.tensors.findLast(({ shape }) => shape.length === 2);
  matrix.view([1]).write([Number.NaN]);
  broken.parameters.changed();
  await assertRejects(() => generate(broken, [[1]], { maxNewTokens: 1 }), /not finite/, RunError);
  await assertRejects(() => searching(broken, [[1]], 0.1), /not finite/, RunError);
});

test.run();
