// The CRF against every path, written out.

import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { empty } from '../../src/autograd/tensor';
import { crfCase, viterbiCase } from '../../src/bench/cases/crf';
import { constant, exp, log, mul, sub, sum } from '../../src/bench/scalar';
import { offsetsOf, range } from '../../src/numbers';
import { crfLoss, viterbi } from '../../src/ops/crf';
import { check } from '../support/check';
import { testDevice } from '../support/suite';

const device = await testDevice();

const pathsOf = (length, tags) =>
  length ? pathsOf(length - 1, tags).flatMap((path) => range(tags).map((tag) => [...path, tag])) : [[]];

function enumerated(lengths, edge) {
  const starts = offsetsOf(lengths);
  const scorer = (emissions, transitions, i) => (path) =>
    sum([
      ...path.map((tag, word) => emissions.at(starts[i] + word, tag)),
      ...[...path, edge].map((tag, word) => transitions.at(path[word - 1] ?? edge, tag)),
    ]);
  const tags = range(starts.at(-1)).map((word) => (3 * word + (word >> 1)) % edge);
  const likelihood = {
    ...crfCase(lengths, edge),
    run: (emissions, transitions) => crfLoss(emissions, transitions, lengths, tags),
    want: (emissions, transitions) => () => () => {
      const losses = lengths.map((length, i) => {
        const score = scorer(emissions, transitions, i);
        return sub(
          log(sum(pathsOf(length, edge).map((path) => exp(score(path))))),
          score(tags.slice(starts[i], starts[i + 1])),
        );
      });
      return mul(sum(losses), 1 / tags.length);
    },
  };
  const best = {
    ...viterbiCase(lengths, edge),
    want: (emissions, transitions) => () => {
      const path = lengths.flatMap((length, i) => {
        const score = scorer(emissions, transitions, i);
        return pathsOf(length, edge).reduce((a, b) => (score(b).value > score(a).value ? b : a));
      });
      return (word) => constant(path[word]);
    },
  };
  return [likelihood, best];
}

test('the likelihood, its gradients and the best path are those of brute force', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 5 }),
      fc.constantFrom(2, 3, 7),
      async (lengths, tags) => {
        for (const one of enumerated(lengths, tags)) await check(device, one);
      },
    ),
    { seed: 1, numRuns: 25 },
  ));

test('512 words with scores in the hundreds stay exact', () => {
  const one = crfCase([512], 3);
  const [emissions, transitions] = one.inputs;
  return check(device, { ...one, inputs: [{ ...emissions, fill: (noise) => 200 * noise }, transitions] });
});

test('an empty sequence, a wrong shape or a tag that does not exist is an error', () =>
  scope(device, () => {
    const [emissions, transitions] = [empty(device, [3, 2]), empty(device, [3, 3])];
    assert.throws(() => viterbi(emissions, transitions, [3, 0]), /viterbi: the lengths .* from 1 up/);
    assert.throws(() => viterbi(emissions, emissions, [3]), /transitions \[3, 2\]/);
    assert.throws(() => crfLoss(emissions, transitions, [3], [0, 1, 2]), /2 at position 2/);
  }));

test.run();
