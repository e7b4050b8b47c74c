import type { Tensor } from '../../autograd/tensor';
import { range } from '../../numbers';
import { concat, reshape } from '../core/movement';
import { embedding } from '../embedding';
import { assertShapes } from '../launch';
import type { Sequences } from './sequences';

/** XLNet's terms. kernels/attention/head.wgsl has the score. */
export interface RelativeTerms {
  /** [2n - 1, hidden]: a key for each distance from 1 - n to n - 1, where no sequence is longer than n. */
  keys: Tensor;
  /** f32, 3 · hidden values: what is added to a query against content, distance and segment. */
  biases: Tensor;
  /** f32, 2 · hidden values: the keys for "same segment" and "another segment". */
  segmentKeys: Tensor;
}

/** The relative terms as the kernels take them. */
export function bindRelative(qkv: Tensor, { lengths, tiles, firstSegment }: Sequences, relative: RelativeTerms) {
  const { keys, biases, segmentKeys } = relative;
  const [hidden, zero] = [qkv.width / 3, (keys.shape[0] - 1) / 2];
  const agrees = keys.width === hidden && Number.isInteger(zero) && lengths.every((length) => length <= zero + 1);
  const sized =
    biases.size === 3 * hidden && segmentKeys.size === 2 * hidden && firstSegment === tiles.size - qkv.shape[0];
  const rule = 'the relative terms must fit the tokens, each of which needs a segment id';
  assertShapes('attention', agrees && sized, rule, { qkv, ...relative });
  // Position 0 has no distance 0 - length, and never reads what stands for it.
  const ids = lengths.flatMap((length) => range(length).flatMap((c) => [zero + c, c ? zero + c - length : zero]));
  return {
    // Each sequence gets its own copy of the keys, so that each copy's gradient has one owner.
    distances: embedding({ table: keys, ids }),
    terms: concat([reshape(biases, [3, hidden]), reshape(segmentKeys, [2, hidden])]),
  };
}
