// Reads the inputs of a reference file: transformers' padded [batch, length] tensors, packed as versus runs them.

import { formatShape } from '../autograd/tensor';
import { InputError } from '../errors';
import type { TensorFile } from '../formats/stored';
import type { Labelled } from '../models/loss';
import type { Architecture } from '../models/model';
import { range } from '../numbers';
import { sameShape } from '../ops/launch';
import type { Example } from '../train/task';

const PADDED_NAMES = ['input_ids', 'attention_mask', 'token_type_ids', 'position_ids', 'labels'];
export const INPUT_NAMES = [...PADDED_NAMES, 'kept_tokens', 'head_tokens', 'grad_output'];

const IGNORED_LABEL = -100;

export interface ReferenceInputs {
  /** [batch, length], padding included. */
  shape: readonly number[];
  /** `row` is a sequence's in the padded tensors, and `cls` and `mask` are the tokens that CORT's head reads. */
  batch: (Labelled & Example & Record<'row' | 'cls' | 'mask', number>)[];
  /** For each packed token, its index in the padded tensors. */
  places: number[];
  /** The same for the tokens that a tensor shaped [kept, width] has. */
  kept: number[];
}

export async function readInputs({ name, tensors }: TensorFile, architecture: Architecture): Promise<ReferenceInputs> {
  const shape = tensors.get('input_ids')?.shape;
  if (shape?.length !== 2) throw new InputError(`${name} needs input_ids, shaped [batch, length].`);
  const [count, length] = shape;
  const [ids, mask, types, positions, labels] = await Promise.all(
    PADDED_NAMES.map(async (input) => {
      const stored = tensors.get(input);
      if (stored && !sameShape(stored.shape, shape)) {
        throw new InputError(
          `${input} in ${name} is ${formatShape(stored.shape)}, but input_ids is ${formatShape(shape)}.`,
        );
      }
      return stored ? Array.from(await stored.read()) : [];
    }),
  );

  const isReal = (place: number) => mask[place] !== 0;
  const rows = range(count).map((row) => range(length).map((column) => row * length + column));
  const allPositions = positions.length
    ? positions
    : rows.flatMap((row) => architecture.positions(row.map((place) => ids[place])));
  const sequences = rows.map((row) => row.filter(isReal)).filter((row) => row.length);
  if (!sequences.length) throw new InputError(`${name} has no token that is not padding.`);
  // A decoder scores each token against the next column's label.
  const shift = architecture.kind === 'encoder' ? 0 : 1;
  const labelAt = (place: number) =>
    (place % length) + shift < length && labels[place + shift] !== IGNORED_LABEL ? labels[place + shift] : undefined;
  const listed = async (input: string) => Array.from((await tensors.get(input)?.read()) ?? []);
  const [kept, read] = [await listed('kept_tokens'), await listed('head_tokens')];
  const rowOf = ([place]: number[]) => Math.floor(place / length);
  const readIn = (row: number[], which: number) => row.indexOf(rowOf(row) * length + read[2 * rowOf(row) + which]);
  const batch = sequences.map((row) => ({
    row: rowOf(row),
    cls: readIn(row, 0),
    mask: readIn(row, 1),
    ids: row.map((place) => ids[place]),
    types: types.length ? row.map((place) => types[place]) : undefined,
    positions: row.map((place) => allPositions[place]),
    labels: row.map(labelAt),
    tokens: row.length,
    terms: row.filter((place) => labelAt(place) !== undefined).length,
    truncated: false,
  }));

  const padded = labels.findIndex((_, place) => labelAt(place) !== undefined && !isReal(place));
  if (padded >= 0) {
    throw new InputError(
      `${name} has a label that is scored from padding, at row ${Math.floor(padded / length)}, column ${(padded % length) + shift}. Set it to ${IGNORED_LABEL}.`,
    );
  }
  if (!kept.every((place) => place in ids && isReal(place)))
    throw new InputError(`kept_tokens in ${name} must be places of real tokens in input_ids.`);
  return { shape, batch, places: sequences.flat(), kept };
}
