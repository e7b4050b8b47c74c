// Measures one tensor against its expected values. docs/verify.md has the rule.

import { formatShape } from '../autograd/tensor';
import type { StoredTensor, Values } from '../formats/stored';
import { largestMagnitude } from '../numbers';
import { sameShape } from '../ops/launch';
import type { Computed } from './compute';
import type { ReferenceInputs } from './inputs';

export interface Comparison {
  name: string;
  passed: boolean;
  /** The module that computes it or, for a gradient, whose weight it is. */
  place?: string;
  /** Those of the element that is furthest off for its size. */
  error?: number;
  allowed?: number;
  /** That error as a share of the size. */
  relative?: number;
  /** The first token that differs, as [row, column] of `input_ids`. */
  token?: [number, number];
  /** Why there was nothing to measure. */
  problem?: string;
}

/** An element may be off by `tolerance` times its size, and by `floor` besides. */
export interface Allowance {
  tolerance: number;
  floor: number;
}

/** More values than this tell no more of a quantile. It is odd, so that a sample meets every column. */
const SAMPLE = 4099;

/** About the largest of these values, were it not for a few outliers. */
function usualSize(values: Values): number {
  const every = Math.max(1, Math.floor(values.length / SAMPLE)) | 1;
  const sample = Float32Array.from({ length: Math.ceil(values.length / every) }, (_, i) => Math.abs(values[i * every]));
  return 4 * sample.sort()[Math.ceil(0.9 * (sample.length - 1))];
}

/** Pairs of a computed row and a stored one, with the token's place if they are one's. Undefined if the shapes differ. */
function pairsOf({ shape, rows }: Computed, stored: StoredTensor, { kept }: ReferenceInputs) {
  const width = shape.at(-1) ?? 1;
  if (rows && shape.length === 3 && sameShape(stored.shape, [kept.length, width]))
    return kept.map((place, want) => ({ got: rows.indexOf(place), want, place }));
  if (!sameShape(shape, stored.shape) && (shape.length || stored.shape.some((length) => length !== 1)))
    return undefined;
  if (rows) return rows.map((want, got) => ({ got, want, place: shape.length === 3 ? want : undefined }));
  return Array.from({ length: shape.slice(0, -1).reduce((a, b) => a * b, 1) }, (_, row) => ({
    got: row,
    want: row,
    place: undefined,
  }));
}

export async function compare(
  name: string,
  computed: Computed,
  stored: StoredTensor,
  inputs: ReferenceInputs,
  { tolerance, floor }: Allowance,
): Promise<Comparison> {
  const { place, shape } = computed;
  const pairs = pairsOf(computed, stored, inputs);
  if (!pairs)
    return {
      name,
      place,
      passed: false,
      problem: `expected ${formatShape(stored.shape)}, computed ${formatShape(shape)}`,
    };
  const [got, all, width] = [await computed.read(), await stored.read(), shape.at(-1) ?? 1];
  // Padding is left out.
  const want = computed.rows ? new Float64Array(pairs.length * width) : all;
  if (computed.rows)
    for (const [i, pair] of pairs.entries())
      want.set(all.subarray(pair.want * width, (pair.want + 1) * width), i * width);
  const [largest, usual] = [largestMagnitude(want), usualSize(want)];

  let worst = { error: 0, allowed: tolerance * Math.min(largest, usual) + floor, relative: 0 };
  let firstWrong: (typeof pairs)[number] | undefined;
  for (const [i, pair] of pairs.entries()) {
    const row = want.subarray(i * width, (i + 1) * width);
    // Finding a row's usual size takes a sort, which most rows can do without.
    let least: number | undefined;
    for (let j = 0; j < width; j++) {
      const error = Math.abs(row[j] - got[pair.got * width + j]);
      const sizeWith = (other: number) => Math.min(largest, Math.max(Math.abs(row[j]), usual, other));
      const shareOf = (size: number) => error && error / (size + floor / (tolerance || 1));
      if (shareOf(sizeWith(0)) <= worst.relative && error <= tolerance * sizeWith(0) + floor) continue;
      least ??= usualSize(row);
      const [allowed, relative] = [tolerance * sizeWith(least) + floor, shareOf(sizeWith(least))];
      if (!(error <= allowed && Number.isFinite(error))) firstWrong ??= pair;
      if (!(relative <= worst.relative) && !Number.isNaN(worst.relative)) worst = { error, allowed, relative };
    }
  }
  const [, length] = inputs.shape;
  const at = firstWrong?.place;
  return {
    name,
    place,
    passed: !firstWrong,
    ...worst,
    token: at === undefined ? undefined : [Math.floor(at / length), at % length],
  };
}
