// Launches a kernel on kernels/attention/tile.wgsl, over as many runs of sequences as the adapter's bindings need.

import type { Tensor } from '../../autograd/tensor';
import type { Device } from '../../gpu/device';
import { type Dropout, dropoutParams } from '../combine';
import { launch, present, rowLimits, rowsOf, type Span, tooLarge } from '../launch';
import type { Sequences } from './sequences';
import type { AttentionProblem, Pass } from './variant';

/** Runs of whole sequences whose tokens fit a binding in each tensor. A run's tokens start where a binding can. */
function* runsOf(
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

export interface Layout extends AttentionProblem {
  qkv: Tensor;
  sequences: Sequences;
  heads: number;
  causal?: boolean;
  dropout?: Dropout;
}

/** `tile` is the number of tokens that a workgroup takes. */
export function runPass(
  { device, headSize, sequences, heads, causal = false, dropout }: Layout,
  tile: number,
  pass: Pass,
): void {
  const { lengths, longest, tiles, firstSegment = 0 } = sequences;
  const tileOffsets = sequences.tileOffsets.get(tile);
  if (!tileOffsets)
    throw new RangeError("attention: the sequences were packed before the device's kernels changed. Pack them again");
  const shared = { HEAD_SIZE: headSize, TILE: tile, CAUSAL: causal, DROPOUT: Boolean(dropout?.rate) };
  for (const { from, to, tokens } of runsOf(device, sequences, present(Object.values(pass.tensors)))) {
    let pairs = 0;
    for (let i = from; i < to; i++) pairs += lengths[i] ** 2 / (causal ? 2 : 1);
    const { first } = tokens;
    launch(device, pass.kernel, (tileOffsets[to] - tileOffsets[from]) * heads * (pass.groups ?? 1), {
      settings: [shared, pass.settings],
      tensors: Object.assign(rowsOf(pass.tensors, tokens), pass.whole, { tiles }),
      params: {
        heads,
        longest,
        first,
        first_tile: tileOffsets[from],
        first_segment: firstSegment + first,
        ...dropoutParams(dropout),
      },
      shape: [to - from, Math.round(tokens.count / (to - from)), heads, headSize],
      flops: 2 * pass.matmuls * heads * headSize * pairs,
    });
  }
}
