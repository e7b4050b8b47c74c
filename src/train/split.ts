import { InputError } from '../errors';
import { Random } from '../nn/random';
import type { Row } from './task';

export type Split = 'train' | 'valid' | 'test';

/** Sentences that differ only in case, spacing or punctuation count as one. */
export const sentenceKey = (sentence: string): string => sentence.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** The text that two rows must not share across splits. A row that names none stands for itself. */
function textOf({ where: _, ...fields }: Row & { sentence?: string; text?: string; prompt?: string }): string {
  return fields.sentence ?? fields.text ?? fields.prompt ?? JSON.stringify(fields);
}

/** Holds out a tenth of the sentences, with all their rows. Which ones depends on nothing but the sentences. */
export function holdOut<R extends Row>(rows: R[]): { train: R[]; valid: R[] } {
  const keys = rows.map((row) => sentenceKey(textOf(row)));
  const distinct = [...new Set(keys)].sort();
  if (distinct.length < 2)
    throw new InputError('One sentence cannot be split for training and validation. Add more, or give --valid.');
  const held = new Set(
    new Random('validation').shuffled(distinct).slice(0, Math.max(1, Math.round(distinct.length / 10))),
  );
  return { train: rows.filter((_, i) => !held.has(keys[i])), valid: rows.filter((_, i) => held.has(keys[i])) };
}
