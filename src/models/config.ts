// Pieces of config.json that model families share.

import { z } from 'zod';
import { InputError } from '../errors';
import type { Activation } from '../ops/gelu';

export const size = z
  .int()
  .positive()
  .max(2 ** 24);

export const layerCount = z.int().positive().max(1024);

export const rate = z.number().min(0).lt(1);

/** A setting of which versus implements only one value, which is also what leaving it out means. */
export const only = <Value extends string | number | boolean>(value: Value) =>
  z.literal(value, `versus implements only ${JSON.stringify(value)}`).nullish();

const ACTIVATIONS = {
  gelu: 'gelu',
  gelu_python: 'gelu',
  gelu_new: 'gelu_tanh',
  gelu_fast: 'gelu_tanh',
  gelu_pytorch_tanh: 'gelu_tanh',
} as const;

export const activation = z
  .enum(
    Object.keys(ACTIVATIONS) as (keyof typeof ACTIVATIONS)[],
    `versus implements ${Object.keys(ACTIVATIONS).join(', ')}`,
  )
  .transform((name): Activation => ACTIVATIONS[name]);

/** transformers reads each alias in place of the field that it stands for. */
export const withAliases = <Schema extends z.ZodType>(aliases: Record<string, string>, schema: Schema) =>
  z.preprocess((config: Record<string, unknown>) => {
    const given = Object.entries(aliases).filter(([alias]) => config[alias] !== undefined);
    return { ...config, ...Object.fromEntries(given.map(([alias, field]) => [field, config[alias]])) };
  }, schema);

/** A field that switches on something that versus does not implement. */
export const unset = z
  .unknown()
  .refine(
    (value) => !value || (typeof value === 'object' && !Object.keys(value).length),
    'versus does not implement this',
  )
  .optional();

export const noPrunedHeads = z.strictObject({}, 'versus does not implement pruned heads').nullish();

/** Only the head depends on this, so an encoder with an untied one can still be used. */
export function assertTied({ tie_word_embeddings }: { tie_word_embeddings: boolean }): void {
  if (!tie_word_embeddings)
    throw new InputError(
      'tie_word_embeddings is false in config.json, or the weights have a head that differs from the embeddings. versus implements only the tied head.',
    );
}
