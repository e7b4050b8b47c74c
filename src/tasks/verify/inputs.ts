// Reads the inputs of a reference file: transformers' padded [batch, length] tensors, packed as versus runs them.

import { formatShape } from '../../autograd/tensor';
import { InputError } from '../../errors';
import type { TensorFile } from '../../formats/stored';
import type { Architecture, Tokens } from '../../models/model';
import { range } from '../../numbers';
import { sameShape } from '../../ops/launch';
import type { Example } from '../../train/task';

export const INPUT_NAMES = ['input_ids', 'attention_mask', 'token_type_ids', 'position_ids', 'labels'];

const IGNORED_LABEL = -100;

export interface Sequence extends Tokens, Example {
  /** For each token, the label that its logits are scored against, if any. */
  labels: (number | undefined)[];
}

export interface ReferenceInputs {
  /** [batch, length], padding included. */
  shape: readonly number[];
  batch: Sequence[];
  /** For each packed token, its index in the padded tensors. */
  places: number[];
}

export async function readInputs({ name, tensors }: TensorFile, architecture: Architecture): Promise<ReferenceInputs> {
  const shape = tensors.get('input_ids')?.shape;
  if (shape?.length !== 2) throw new InputError(`${name} needs input_ids, shaped [batch, length].`);
  const [count, length] = shape;
  const [ids, mask, types, positions, labels] = await Promise.all(
    INPUT_NAMES.map(async (input) => {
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
  const labelAt = (place: number) => (labels[place] === IGNORED_LABEL ? undefined : labels[place]);
  const batch = sequences.map((row) => ({
    ids: row.map((place) => ids[place]),
    types: row.map((place) => types[place] ?? 0),
    positions: row.map((place) => allPositions[place]),
    labels: row.map(labelAt),
    tokens: row.length,
    terms: row.filter((place) => labelAt(place) !== undefined).length,
    truncated: false,
  }));

  const padded = labels.findIndex((label, place) => label !== IGNORED_LABEL && !isReal(place));
  if (padded >= 0) {
    throw new InputError(
      `${name} has a label on padding, at row ${Math.floor(padded / length)}, column ${padded % length}. Set it to ${IGNORED_LABEL}.`,
    );
  }
  return { shape, batch, places: sequences.flat() };
}
