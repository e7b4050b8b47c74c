// A linear-chain conditional random field. `emissions` is f32 [words, tags], for sequences that lie end to end.
// `transitions` is f32 [tags + 1, tags + 1], from a row's tag to a column's; the last tag stands for a sequence's edges.

import { COUNT, check, listOf } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { ceilDiv, offsetsOf, sum } from '../numbers';
import { sumColumns, totalOf } from './columns';
import { writeGradient } from './combine';
import { assertIndices, IDS } from './embedding';
import { assertShapes, launch, sameShape, type Tensors, tooLarge } from './launch';

/** An invocation holds a count for every transition. */
export const MAX_TAGS = 32;

function chainOf(op: string, emissions: Tensor, transitions: Tensor, lengths: readonly number[]) {
  check(op, 'the emissions', emissions, FLOATS);
  check(op, 'the transitions', transitions, FLOATS);
  check(op, 'the lengths', lengths, listOf(COUNT));
  const { device, width: TAGS } = emissions;
  const words = sum(lengths);
  const agrees = sameShape(emissions.shape, [words, TAGS]) && sameShape(transitions.shape, [TAGS + 1, TAGS + 1]);
  const allowed = TAGS <= MAX_TAGS && [emissions, transitions].every(({ dtype }) => dtype === 'f32');
  const rule = `there must be f32 scores for ${words} words of at most ${MAX_TAGS} tags`;
  assertShapes(op, agrees && allowed, rule, { emissions, transitions });
  if (Math.max(emissions.bytes, lengths.length * transitions.bytes) > device.bindingLimit)
    throw tooLarge(device, `A CRF over ${words} words`);
  const offsets = tensor(device, offsetsOf(lengths), [lengths.length + 1], 'u32');
  const THREADS = device.kernels.lanes;
  return (kernel: string, own: Tensors) =>
    launch(device, kernel, ceilDiv(lengths.length, THREADS), {
      settings: { THREADS, TAGS },
      tensors: { emissions, transitions, offsets, ...own },
      params: { sequences: lengths.length, weight: 1 / words },
      flops: 4 * words * TAGS ** 2,
    });
}

/** The sequences' -log likelihoods of `tags`, added up and divided by the number of words. */
export function crfLoss(
  emissions: Tensor,
  transitions: Tensor,
  lengths: readonly number[],
  tags: readonly number[],
): Tensor {
  const run = chainOf('crfLoss', emissions, transitions, lengths);
  check('crfLoss', 'the tags', tags, IDS);
  assertIndices('crfLoss', tags, emissions.width);
  const shared = { tags: tensor(emissions.device, tags, [sum(lengths)], 'u32'), alphas: emissions.like() };
  const terms = emissions.like([lengths.length]);
  run('crf/forward', { terms, ...shared });
  return record(totalOf(terms), [emissions, transitions], (upstream) => {
    const dtransitions = transitions.like([lengths.length, transitions.size]);
    const differentiate = (demissions: Tensor) =>
      run('crf/backward', { upstream, demissions, dtransitions, ...shared });
    if (emissions.requiresGrad) writeGradient(emissions, differentiate);
    else differentiate(emissions.like());
    if (transitions.requiresGrad) sumColumns(dtransitions, gradientOf(transitions));
  });
}

/** Each word's tag on its sequence's best path, as u32. */
export function viterbi(emissions: Tensor, transitions: Tensor, lengths: readonly number[]): Tensor {
  const run = chainOf('viterbi', emissions, transitions, lengths);
  const path = emissions.like([emissions.shape[0]], 'u32');
  run('crf/viterbi', { origins: emissions.like(emissions.shape, 'u32'), path });
  return path;
}
