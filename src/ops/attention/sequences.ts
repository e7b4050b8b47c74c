// Sequences that lie end to end in the rows of one matrix, with no padding.

import { COUNT, check, INDEX, listOf, optional } from '../../arguments';
import { type Tensor, tensor } from '../../autograd/tensor';
import { DEVICE, type Device } from '../../gpu/device';
import { offsetsOf } from '../../numbers';
import { attentionVariants } from './variant';

export interface Sequences {
  lengths: readonly number[];
  longest: number;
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
  const longest = lengths.reduce((a, b) => Math.max(a, b), 0);
  return { lengths, longest, offsets, tileOffsets, tiles, firstSegment: segments && table.length };
}
