// Sequences that lie end to end in the rows of one matrix, with no padding.

import { COUNT, check, INDEX, listOf, optional } from '../../arguments';
import { type Tensor, tensor } from '../../autograd/tensor';
import { DEVICE, type Device } from '../../gpu/device';
import { offsetsOf } from '../../numbers';
import { rowLimits, type Span, tooLarge } from '../launch';
import { attentionVariants } from './variant';

export interface Sequences {
  lengths: readonly number[];
  /** Each sequence's first token, and then the number of tokens. */
  offsets: number[];
  /** The same for the tiles of tokens that workgroups take, by their size. `tiles` describes them. */
  tileOffsets: Map<number, number[]>;
  tiles: Tensor;
  /** If the tokens have segment ids, where in `tiles` those start. */
  firstSegment?: number;
}

/** Relative attention needs `segments`, an id for each token. */
export function packSequences(device: Device, lengths: readonly number[], segments?: readonly number[]): Sequences {
  check('packSequences', 'the device', device, DEVICE);
  check('packSequences', 'the lengths', lengths, listOf(COUNT));
  check('packSequences', 'the segments', segments, optional(listOf(INDEX)));
  const offsets = offsetsOf(lengths);
  const table: number[] = [];
  const tileOffsets = new Map<number, number[]>();
  for (const variant of attentionVariants) {
    const size = variant.tileFor(device);
    if (!size || tileOffsets.has(size)) continue;
    const starts = [table.length / 3];
    lengths.forEach((length, i) => {
      for (let first = 0; first < length; first += size) table.push(offsets[i], length, first);
      starts.push(table.length / 3);
    });
    tileOffsets.set(size, starts);
  }
  const values = segments ? table.concat(segments) : table;
  const tiles = tensor(device, values, [values.length], 'u32');
  return { lengths, offsets, tileOffsets, tiles, firstSegment: segments && table.length };
}

/** Runs of whole sequences whose tokens fit a binding in each tensor. A run's tokens start where a binding can. */
export function* runsOf(
  device: Device,
  { offsets }: Sequences,
  tensors: Tensor[],
): Generator<{ from: number; to: number; tokens: Span }> {
  const { most, multiple } = rowLimits(device, tensors);
  for (let from = 0, to = 0; from < offsets.length - 1; from = to) {
    const first = offsets[from] - (offsets[from] % multiple);
    while (offsets[to + 1] - first <= most) to++;
    if (to === from) throw tooLarge(device, `A sequence of ${offsets[from + 1] - offsets[from]} tokens`);
    yield { from, to, tokens: { first, count: offsets[to] - first } };
  }
}
