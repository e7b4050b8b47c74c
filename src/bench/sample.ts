// Which elements of a large result are compared with the definition, which is too slow and too large to evaluate for all.

import type { Random } from '../nn/random';
import { ceilDiv, range } from '../numbers';
import { type Case, Matrix, memoised } from './case';
import { forget, type Scalar, scalarBytes } from './scalar';

const GRID = { rows: 6, columns: 24 };
/** The smallest part that a kernel is likely to get wrong on its own. */
const TILE = { rows: 4, columns: 16 };
const ZEROS = 32;

function choose(count: number, most: number, random: Random): number[] {
  return count <= most ? range(count) : [...new Set([0, count - 1, ...range(most - 2).map(() => random.below(count))])];
}

/** Some rows by some columns, with the first and the last of each. */
export function gridOf(size: number, width: number, random: Random): number[] {
  const columns = choose(width, GRID.columns, random);
  return choose(size / width, GRID.rows, random).flatMap((row) => columns.map((column) => row * width + column));
}

/** Some of the exact zeros, as a part that was skipped leaves, and then an element of each tile. */
export function* sweepOf(got: ArrayLike<number>, width: number, random: Random): Generator<number> {
  let zeros = 0;
  const picked: number[] = [];
  for (let i = 0; i < got.length; i++) {
    // Reservoir sampling.
    const place = got[i] ? ZEROS : zeros++ < ZEROS ? zeros - 1 : random.below(zeros);
    if (place < ZEROS) picked[place] = i;
  }
  yield* picked;
  const within = (tile: number, side: number, end: number) =>
    tile * side + random.below(Math.min(side, end - tile * side));
  for (const band of random.shuffled(range(ceilDiv(got.length / width, TILE.rows)))) {
    const row = within(band, TILE.rows, got.length / width);
    for (const tile of range(ceilDiv(width, TILE.columns))) yield row * width + within(tile, TILE.columns, width);
  }
}

/** The definition at these elements, or at as many of the first as fit in `bytes` of heap. */
export function evaluate(one: Case, values: Float32Array[], width: number, indices: Iterable<number>, bytes: number) {
  forget();
  const matrices = one.inputs.map(({ shape }, i) => new Matrix(values[i], shape.at(-1) ?? 1));
  const rowOf = memoised(one.want(...matrices));
  const outputs = new Map<number, Scalar>();
  for (const index of indices) {
    if (!outputs.has(index)) outputs.set(index, rowOf(Math.floor(index / width))(index % width));
    if (scalarBytes() > bytes) break;
  }
  return { matrices, outputs };
}
