import { mix } from '../../nn/random';
import { offsetsOf, range, sum as total } from '../../numbers';
import { attention } from '../../ops/attention/attention';
import { packSequences } from '../../ops/attention/sequences';
import type { Dropout } from '../../ops/combine';
import { attendToCache } from '../../ops/decoding';
import { type Case, describe, type Fill, type Matrix, memoised } from '../case';
import { add, dot, exp, logSoftmax, mul, type Scalar, sum } from '../scalar';
import { dropoutFactor } from './elementwise';

export interface Heads {
  heads: number;
  size: number;
  causal?: boolean;
  dropout?: Dropout;
}

function weightsOf(scores: Scalar[], size: number): Scalar[] {
  const logarithm = logSoftmax(scores.map((score) => mul(score, size ** -0.5)));
  return scores.map((_, key) => exp(logarithm(key)));
}

/** A token's query (part 0), key or value in one head. */
const partsOf =
  (qkv: Matrix, { heads, size }: Heads) =>
  (token: number, part: number, head: number) =>
    qkv.slice(token, (part * heads + head) * size, size);

function attend(
  qkv: Matrix,
  lengths: readonly number[],
  { heads, size, causal, dropout }: Heads,
  score: (query: number, key: number, head: number) => Scalar,
): ReturnType<Case['want']> {
  const starts = offsetsOf(lengths);
  return (query) => {
    const sequence = starts.findLastIndex((start) => start <= query);
    const start = starts[sequence];
    const keys = range(causal ? query + 1 - start : lengths[sequence]);
    const weights = memoised((head) => {
      const kept = (key: number) =>
        dropout ? dropoutFactor(mix(mix(mix(query * heads + head) + dropout.key) + key), dropout) : 1;
      const scores = keys.map((key) => score(query, start + key, head));
      return weightsOf(scores, size).map((weight, key) => mul(weight, kept(key)));
    });
    return (j) =>
      dot(
        weights(Math.floor(j / size)),
        keys.map((key) => qkv.at(start + key, 2 * heads * size + j)),
      );
  };
}

export function attentionCase(lengths: readonly number[], options: Heads, fill?: Fill): Case {
  const { heads, size, causal, dropout } = options;
  return {
    name: `attention over ${lengths}, ${heads} heads of ${size} ${describe({ causal, dropout })}`.trim(),
    inputs: [{ shape: [total(lengths), 3 * heads * size], fill }],
    run: (qkv) => attention(qkv, packSequences(qkv.device, lengths), { heads, causal, dropout }),
    want: (qkv) => {
      const part = partsOf(qkv, options);
      return attend(qkv, lengths, options, (query, key, head) => dot(part(query, 0, head), part(key, 1, head)));
    },
  };
}

/** XLNet's attention. Two distances more than the longest sequence needs lie unused at each end. */
export function relativeAttentionCase(lengths: readonly number[], options: Heads): Case {
  const { heads, size, dropout } = options;
  const [hidden, tokens] = [heads * size, total(lengths)];
  const segments = range(tokens).map((token) => (token >> 1) % 3);
  const fill: Fill = (noise) => noise / 2;
  return {
    name: `relative attention over ${lengths}, ${heads} heads of ${size} ${describe({ dropout })}`.trim(),
    inputs: [
      { shape: [tokens, 3 * hidden], fill },
      { shape: [2 * Math.max(...lengths) + 3, hidden], fill },
      { shape: [3, hidden], f32: true, fill },
      { shape: [2, hidden], f32: true, fill },
    ],
    run: (qkv, keys, biases, segmentKeys) =>
      attention(qkv, packSequences(qkv.device, lengths, segments), {
        heads,
        dropout,
        relative: { keys, biases, segmentKeys },
      }),
    want: (qkv, keys, biases, segmentKeys) => {
      const part = partsOf(qkv, options);
      const biased = memoised((index) => {
        const [query, head] = [Math.floor(index / heads), index % heads];
        return range(3).map((i) => part(query, 0, head).map((q, d) => add(q, biases.at(i, head * size + d))));
      });
      return attend(qkv, lengths, options, (query, key, head) => {
        const ofHead = (matrix: Matrix, row: number) => matrix.slice(row, head * size, size);
        const others = [
          part(key, 1, head),
          ofHead(keys, (keys.height - 1) / 2 + query - key),
          ofHead(segmentKeys, Number(segments[query] !== segments[key])),
        ];
        return sum(others.map((other, i) => dot(biased(query * heads + head)[i], other)));
      });
    },
  };
}

/** One new token for each sequence, stored as the last of its `length` rows of the cache. */
export function cachedAttentionCase(batch: number, length: number, { heads, size }: Heads): Case {
  const hidden = heads * size;
  const spans = range(batch).flatMap((i) => [i * length, (i + 1) * length - 1]);
  return {
    name: `attention to a cache of ${batch} by ${length}, ${heads} heads of ${size}`,
    inputs: [{ shape: [batch * length, 2 * hidden] }, { shape: [batch, 3 * hidden] }],
    forwardOnly: true,
    run: (cache, qkv) => {
      const rows = qkv.like([batch, 2], 'u32').write(spans);
      return attendToCache(cache, qkv, rows, heads);
    },
    want: (cache, qkv) => (i) => {
      const stored = (first: number, count: number) =>
        range(length).map((key) =>
          key < length - 1 ? cache.slice(i * length + key, first, count) : qkv.slice(i, hidden + first, count),
        );
      const weights = memoised((head) =>
        weightsOf(
          stored(head * size, size).map((key) => dot(qkv.slice(i, head * size, size), key)),
          size,
        ),
      );
      return (j) => dot(weights(Math.floor(j / size)), stored(hidden + j, 1).flat());
    },
  };
}
