import { z } from 'zod';
import type { Architecture } from '../../models/model';
import { count, numeric, TrainSettings } from '../../train/settings';
import { columnSettings } from '../columns';

export const GcreSettings = TrainSettings.extend({
  prompt: z.string().max(1000).default('comparative relations tuple:'),
  /** `filter` is the paper's way: generate freely, then drop what is not in the sentence. */
  decoding: z.enum(['constrained', 'filter']).default('constrained'),
  /** In tokens, and at most half of the model's context. */
  maxOutput: count(4096).default(192),
  /** How many joined pairs of sentences to add for each training sentence. */
  augment: numeric(z.number().min(0).max(100)).default(0),
  /** Training the tied table would push down every word that no training output has, and those must be copied too. */
  freezeWords: z.union([z.boolean(), z.stringbool()], 'It must be true or false').default(true),
  ...columnSettings,
});
export type GcreSettings = z.output<typeof GcreSettings>;

export function gcreDefaults(_: string, { hiddenSize }: Architecture) {
  return {
    epochs: 4,
    batchSize: 8,
    dropout: 0,
    lr: Number(Math.min(3e-3, 2e-4 * (768 / hiddenSize) ** 2).toPrecision(2)),
  };
}
