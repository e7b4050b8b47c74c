import { BOOLEAN, COUNT, check, checkOptions, having, INDEX, listOf, optional } from '../arguments';
import { gradientOf, isRecorded, record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { DEVICE, type Device } from '../gpu/device';
import { ceilDiv, joined, offsetsOf, range, sum } from '../numbers';
import { sumColumns } from './columns';
import { type Dropout, dropoutParams, MASK, writeGradient } from './combine';
import { concat, reshape } from './core/movement';
import { embedding } from './embedding';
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
  /** If the tokens have segment ids, where in `tiles` those start. */
  firstSegment?: number;
}

const tokensPerTile = ({ kernels }: Device) => kernels.lanes / kernels.headLanes;

/** Relative attention needs `segments`, an id for each token. */
export function packSequences(device: Device, lengths: readonly number[], segments?: readonly number[]): Sequences {
  check('packSequences', 'the device', device, DEVICE);
  check('packSequences', 'the lengths', lengths, listOf(COUNT));
  check('packSequences', 'the segments', segments, optional(listOf(INDEX)));
  const size = tokensPerTile(device);
  const offsets = offsetsOf(lengths);
  const counts = lengths.map((length) => ceilDiv(length, size));
  const table = joined(
    joined(counts.map((count, i) => range(count).map((tile) => [offsets[i], lengths[i], tile * size]))),
  );
  const values = segments ? table.concat(segments) : table;
  const tiles = tensor(device, values, [values.length], 'u32');
  return { lengths, offsets, tileOffsets: offsetsOf(counts), tiles, firstSegment: segments && table.length };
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
function bindRelative(qkv: Tensor, { lengths, tiles, firstSegment }: Sequences, relative: RelativeTerms) {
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

export interface AttentionOptions {
  heads: number;
  /** A token attends only to itself and to earlier ones. */
  causal?: boolean;
  mask?: Dropout;
  relative?: RelativeTerms;
}

const SEQUENCES = having('what packSequences returns', 'lengths', 'tiles');
const OPTIONS = {
  heads: COUNT,
  causal: BOOLEAN,
  mask: MASK,
  relative: having('relative terms', 'keys', 'biases', 'segmentKeys'),
};

/** Self-attention within each sequence. `qkv` is [tokens, 3 · hidden], and the result [tokens, hidden]. */
export function attention(qkv: Tensor, sequences: Sequences, options: AttentionOptions): Tensor {
  check('attention', 'qkv', qkv, FLOATS);
  check('attention', 'the sequences', sequences, SEQUENCES);
  checkOptions('attention', options, OPTIONS);
  const { heads, causal = false, mask, relative } = options;
  const { device } = qkv;
  const { lengths, offsets, tileOffsets, tiles, firstSegment = 0 } = sequences;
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
  const { distances, terms } = (relative && bindRelative(qkv, sequences, relative)) ?? {};
  const byToken = (value?: Tensor) => value?.view([tokens, value.size / tokens]);
  const run = (kernel: string, products: number, own: Tensors, OWNER?: string) => {
    const split = { qkv, distances: byToken(distances), y: undefined, ...own };
    for (const { from, to, tokens } of runsOf(device, sequences, present(Object.values(split)))) {
      const pairs = sum(lengths.slice(from, to).map((length) => length ** 2)) / (causal ? 2 : 1);
      launch(device, kernel, (tileOffsets[to] - tileOffsets[from]) * heads, {
        settings: { OWNER, ...settings },
        tensors: { tiles, terms, ...rowsOf(split, tokens) },
        params: {
          heads,
          first: tokens.first,
          first_tile: tileOffsets[from],
          first_segment: firstSegment + tokens.first,
          ...dropoutParams(mask),
        },
        shape: qkv.shape,
        flops: 2 * products * heads * HEAD_SIZE * pairs,
      });
    }
  };

  const inputs = [qkv, distances, terms];
  const y = qkv.like([tokens, qkv.width / 3]);
  const stats = isRecorded(...inputs) ? qkv.like([tokens, heads, 3], 'f32') : undefined;
  run('attention/forward', 2, { y, stats });
  return record(y, inputs, (dy) => {
    const shared = { dy, stats };
    const dterms = terms?.like([tokens, terms.size]);
    if (relative) run('attention/backward', 0, { y, ...shared }, 'delta');
    writeGradient(qkv, (dqkv) => {
      run('attention/backward', 3, { dqkv, y: relative ? undefined : y, dterms, ...shared }, 'query');
      run('attention/backward', 4, { dqkv, ...shared }, 'key');
    });
    if (dterms && terms?.requiresGrad) sumColumns(dterms, gradientOf(terms));
    if (!distances?.requiresGrad) return;
    writeGradient(distances, (target) =>
      run('attention/backward', 3, { ddistances: byToken(target), ...shared }, 'distance'),
    );
  });
}
