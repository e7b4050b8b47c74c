// The settings that every task has. A task extends this schema, and flags and `--set` both go through the result.

import { z } from 'zod';
import { check, OBJECT } from '../arguments';
import { InputError } from '../errors';
import { validate } from '../formats/files';

/** Accepts a number or, as the command line gives it, its text. */
export const numeric = (schema: z.ZodNumber) =>
  z.preprocess(
    (value) => (typeof value === 'string' && value.trim() && !Number.isNaN(Number(value)) ? Number(value) : value),
    schema,
  );

export const fraction = numeric(z.number().min(0).lt(1));
export const weight = numeric(z.number().min(0));
export const count = (most: number) => numeric(z.number().int().min(1).max(most));
export const flag = z.union([z.boolean(), z.stringbool()], 'It must be true or false');
export const columnName = z.string().min(1).optional();

export const DEFAULT_MAX_TOKENS = 4096;

export const RuntimeSettings = z.object({
  precision: z.enum(['auto', 'f32', 'f16']).default('auto'),
  /** A batch with more tokens is run in parts. */
  maxTokens: count(2 ** 20).default(DEFAULT_MAX_TOKENS),
});

export const TrainSettings = RuntimeSettings.extend({
  /** With `maxSteps` alone, as many as that takes. */
  epochs: count(1e6).optional(),
  maxSteps: count(1e9).optional(),
  lr: numeric(z.number().positive().max(10)),
  batchSize: count(2 ** 16).default(16),
  seed: numeric(z.number().int().min(0)).default(0),
  /** The share of the steps over which the rate rises. */
  warmup: numeric(z.number().min(0).max(1)).default(0.1),
  /** How the rate then falls towards 0, if it does. */
  schedule: z.enum(['linear', 'cosine', 'constant']).default('linear'),
  /** Validates after every so many steps, in place of after each epoch. */
  validateEvery: count(1e9).optional(),
  /** Ends the run after this many validations in a row with no better score. */
  patience: count(1e6).optional(),
  weightDecay: weight.default(0.01),
  beta1: fraction.default(0.9),
  beta2: fraction.default(0.999),
  eps: numeric(z.number().min(1e-30)).default(1e-8),
  clipNorm: weight.default(1),
  /** Replaces the model's own dropout rates. */
  dropout: fraction.optional(),
  /** The rank of LoRA's adapters. Without it, every weight is trained. */
  lora: count(1024).optional(),
  /** By default, twice the rank. */
  loraAlpha: numeric(z.number().positive()).optional(),
  /** How many of the last layers get adapters; by default all. The backward pass stops below them. */
  loraLayers: count(1024).optional(),
  checkpointMinutes: weight.default(10),
});
export type TrainSettings = z.output<typeof TrainSettings>;

/** Wider models want lower rates. `rate` is the one for a width of 768. */
export const rateFor = (width: number, rate: number, most: number): number =>
  Number(Math.min(most, rate * (768 / width) ** 2).toPrecision(2));

export type Given = Record<string, unknown>;

/** Spells each key as the schema does, so that `batch-size` and `batch_size` are `batchSize`. Drops undefined values. */
export function spell(schema: z.ZodObject, given: Given): Given {
  check('Settings', 'what is given', given, OBJECT);
  const simplify = (key: string) => key.toLowerCase().replace(/[^a-z0-9]/g, '');
  const keys = Object.keys(schema.shape);
  const entries = Object.entries(given).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    entries.map(([key, value]) => {
      const known = keys.find((candidate) => simplify(candidate) === simplify(key));
      if (!known) throw new InputError(`There is no setting "${key}" here. There are ${keys.join(', ')}.`);
      return [known, value];
    }),
  );
}

/** Checks what was given, before there is anything to take the other settings from. */
export const checkGiven = (schema: z.ZodObject, given: Given): Given => {
  const spelled = spell(schema, given);
  const parsed: Given = validate(schema.partial(), spelled, 'Settings');
  return Object.fromEntries(Object.keys(spelled).map((key) => [key, parsed[key]]));
};
