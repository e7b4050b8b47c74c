import { isRecorded, record } from '../autograd/tape';
import { type Tensor, tensor } from '../autograd/tensor';
import type { Device } from '../gpu/device';
import { ceilDiv, offsetsOf, range, sum } from '../numbers';
import { type Dropout, dropoutParams, writeGradient } from './combine';
import {
  assertShapes,
  launch,
  present,
  rowLimits,
  rowsOf,
  type Span,
  type Tensors,
  tooLarge,
  vectorFor,
} from './launch';

/** Sequences that lie end to end in the rows of one matrix, with no padding. */
export interface Sequences {
  lengths: readonly number[];
  /** Each sequence's first token, and then the number of tokens. */
  offsets: number[];
  /** The same for the tiles of tokens that workgroups take, which `tiles` describes. */
  tileOffsets: number[];
  tiles: Tensor;
}

const tokensPerTile = ({ kernels }: Device) => kernels.lanes / kernels.headLanes;

export function packSequences(device: Device, lengths: readonly number[]): Sequences {
  const size = tokensPerTile(device);
  const offsets = offsetsOf(lengths);
  const counts = lengths.map((length) => ceilDiv(length, size));
  const table = counts.flatMap((count, i) => range(count).flatMap((tile) => [offsets[i], lengths[i], tile * size]));
  return { lengths, offsets, tileOffsets: offsetsOf(counts), tiles: tensor(device, table, [table.length], 'u32') };
}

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

export interface AttentionOptions {
  heads: number;
  /** A token attends only to itself and to earlier ones. */
  causal?: boolean;
  mask?: Dropout;
}

/** Self-attention within each sequence. `qkv` is [tokens, 3 · hidden], and the result [tokens, hidden]. */
export function attention(
  qkv: Tensor,
  sequences: Sequences,
  { heads, causal = false, mask }: AttentionOptions,
): Tensor {
  const { device } = qkv;
  const { lengths, offsets, tileOffsets, tiles } = sequences;
  const [tokens, HEAD_SIZE] = [offsets[lengths.length], qkv.width / 3 / heads];
  const agrees = qkv.shape.length === 2 && qkv.shape[0] === tokens && Number.isInteger(HEAD_SIZE);
  assertShapes('attention', agrees, `qkv must be [${tokens}, 3 · ${heads} heads · head size]`, { qkv });

  const VEC = vectorFor(HEAD_SIZE);
  const HEAD_LANES = (HEAD_SIZE / VEC) % device.kernels.headLanes ? 1 : device.kernels.headLanes;
  const settings = {
    THREADS: tokensPerTile(device) * HEAD_LANES,
    VEC,
    HEAD_SIZE,
    HEAD_LANES,
    CAUSAL: causal,
    DROPOUT: Boolean(mask?.rate),
  };
  const run = (kernel: string, products: number, split: Tensors, BY_QUERY?: boolean) => {
    for (const { from, to, tokens } of runsOf(device, sequences, present(Object.values(split)))) {
      launch(device, kernel, (tileOffsets[to] - tileOffsets[from]) * heads, {
        settings: { ...settings, BY_QUERY },
        tensors: { ...rowsOf(split, tokens), tiles },
        params: { heads, first: tokens.first, first_tile: tileOffsets[from], ...dropoutParams(mask) },
        flops:
          products * (causal ? 1 : 2) * heads * HEAD_SIZE * sum(lengths.slice(from, to).map((length) => length ** 2)),
      });
    }
  };

  const y = qkv.like([tokens, qkv.width / 3]);
  const stats = isRecorded(qkv) ? qkv.like([tokens, heads, 2], 'f32') : undefined;
  run('attention/forward', 2, { qkv, y, stats });
  return record(y, [qkv], (dy) =>
    writeGradient(qkv, (dqkv) => {
      const shared = { qkv, dy, stats, dqkv, delta: qkv.like([tokens, heads], 'f32') };
      run('attention/backward', 3, { ...shared, y }, true);
      run('attention/backward', 4, shared, false);
    }),
  );
}
