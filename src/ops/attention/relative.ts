// XLNet's relative positions, as what they add to a query and to its scores.

import { gradientOf, record } from '../../autograd/tape';
import type { Tensor } from '../../autograd/tensor';
import { range } from '../../numbers';
import { sumColumns } from '../columns';
import { addGradient, writeGradient } from '../combine';
import { sub } from '../core/elementwise';
import { concat, reshape, slice } from '../core/movement';
import { map, whole } from '../core/strided';
import { embedding } from '../embedding';
import { assertShapes, type Tensors } from '../launch';
import { type Layout, runPass } from './passes';
import { pieceSettings, tileFor } from './portable';

/** The score is (q_i + u) · k_j + (q_i + v) · r_(i-j) + (q_i + w) · s_(segments differ). */
export interface RelativeTerms {
  /** [2n - 1, hidden]: r, a key for each distance from 1 - n to n - 1, where no sequence is longer than n. */
  keys: Tensor;
  /** f32, 3 · hidden values: u, v and w. */
  biases: Tensor;
  /** f32, 2 · hidden values: s, the keys for "same segment" and "another segment". */
  segmentKeys: Tensor;
}

/** The last two terms of each score, as [tokens, heads · longest]. */
function positionScores(layout: Layout, distances: Tensor, terms: Tensor): Tensor {
  const { qkv, heads, sequences } = layout;
  const [tokens] = qkv.shape;
  const byToken = (value: Tensor) => value.view([tokens, value.size / tokens]);
  const run = (tensors: Tensors) =>
    runPass(layout, tileFor(qkv.device), {
      kernel: 'attention/relative',
      settings: { ...pieceSettings(layout, true), STAGES: false },
      tensors: { qkv, distances: byToken(distances), ...tensors },
      whole: { terms },
      matmuls: 1,
    });
  const bias = qkv.like([tokens, heads * sequences.longest], 'f32');
  run({ bias });
  return record(bias, [qkv, distances, terms], (dbias) => {
    const target = qkv.requiresGrad ? gradientOf(qkv) : undefined;
    if (target && !target.accumulate) target.grad.clear();
    const dterms = terms.like([tokens, terms.size]);
    run({ dbias, dqkv: target?.grad, dterms });
    if (terms.requiresGrad) sumColumns(dterms, gradientOf(terms));
    if (distances.requiresGrad) writeGradient(distances, (target) => run({ dbias, ddistances: byToken(target) }));
  });
}

/** qkv with u added to each query. */
function shiftQueries(qkv: Tensor, u: Tensor): Tensor {
  const shift = concat([u, u.like([1, 2 * u.size]).clear()], 1);
  const shifted = map(qkv.shape, 'a + b', { a: whole(qkv), b: whole(shift), out: whole(qkv.like()) });
  return record(shifted, [qkv, shift], (dy) => {
    addGradient(qkv, dy);
    if (shift.requiresGrad) sumColumns(dy, gradientOf(shift));
  });
}

export function withPositions(layout: Layout, relative: RelativeTerms): { qkv: Tensor; bias: Tensor } {
  const { qkv, sequences } = layout;
  const { lengths, longest, tiles, firstSegment } = sequences;
  const { keys, biases, segmentKeys } = relative;
  const [hidden, zero] = [qkv.width / 3, (keys.shape[0] - 1) / 2];
  const agrees = keys.width === hidden && Number.isInteger(zero) && longest <= zero + 1;
  const sized =
    biases.size === 3 * hidden && segmentKeys.size === 2 * hidden && firstSegment === tiles.size - qkv.shape[0];
  const rule = 'the relative terms must fit the tokens, each of which needs a segment id';
  assertShapes('attention', agrees && sized, rule, { qkv, ...relative });
  // Position 0 has no distance 0 - length, and never reads what stands for it.
  const ids = lengths.flatMap((length) => range(length).flatMap((c) => [zero + c, c ? zero + c - length : zero]));
  // Each sequence gets its own copy of the keys, so that each copy's gradient has one owner.
  const distances = embedding({ table: keys, ids });
  const uvw = reshape(biases, [3, hidden]);
  const [same, other] = [0, 1].map((row) => slice(reshape(segmentKeys, [2, hidden]), 0, row, row + 1));
  const bias = positionScores(layout, distances, concat([slice(uvw, 0, 1), sub(other, same)]));
  return { qkv: shiftQueries(qkv, slice(uvw, 0, 0, 1)), bias };
}
