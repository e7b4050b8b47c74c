import { z } from 'zod';
import type { Checkpoint } from '../../models/checkpoint';
import { count, flag, fraction, numeric, rateFor, TrainSettings } from '../../train/settings';
import { columnSettings } from '../columns';

export const GcreSettings = TrainSettings.extend({
  /** GCRE-GPT, the paper's BERT baselines (a tagger, alone or under a CRF), or an encoder that marks spans and pairs them. */
  method: z.enum(['generate', 'tagger', 'crf', 'spans']).default('generate'),
  prompt: z.string().max(1000).default('comparative relations tuple:'),
  /** `filter` is the paper's way: generate freely, then drop what is not in the sentence. `free` drops nothing. */
  decoding: z.enum(['constrained', 'likely', 'filter', 'free']).default('constrained'),
  /** The probability that `likely` and `spans` ask of a relation. The first's cost grows as its inverse. */
  threshold: numeric(z.number().min(0.05).max(1)).default(0.2),
  /** Sets each output token against only those that constrained decoding would allow in its place. */
  constrainLoss: flag.default(false),
  /** In tokens, and at most half of the model's context. */
  maxOutput: count(4096).default(192),
  /** How many joined pairs of sentences to add for each training sentence. */
  augment: numeric(z.number().min(0).max(100)).default(0),
  /** The chance that an element of a training sentence is replaced by another sentence's. */
  substitute: fraction.default(0),
  /** Training the tied table would push down every word that no training output has, and those must be copied too. */
  freezeWords: flag.default(true),
  ...columnSettings,
});
export type GcreSettings = z.output<typeof GcreSettings>;

export function gcreDefaults({ architecture: { hiddenSize, kind } }: Checkpoint) {
  if (kind === 'encoder') return { epochs: 6, batchSize: 8, lr: rateFor(hiddenSize, 5e-5, 3e-3) };
  return { epochs: 4, batchSize: 8, dropout: 0, lr: rateFor(hiddenSize, 2e-4, 3e-3) };
}
