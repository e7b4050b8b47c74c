import { z } from 'zod';
import { InputError } from '../../errors';
import type { Architecture } from '../../models/model';
import { count, flag, fraction, rateFor, TrainSettings, weight } from '../../train/settings';
import { columnSettings } from '../columns';

export const CortSettings = TrainSettings.extend({
  /** CORT, or one of the paper's baselines. */
  method: z.enum(['cort', 'prompt', 'fine-tuning', 'multi-stage']).default('cort'),
  /** An ablation: the part that is left out. */
  without: z.enum(['nothing', 'module', 'mirror', 'cls', 'mask']).default('nothing'),
  /** Adds a copy of each better or worse row, with its targets swapped and its label flipped. */
  swap: flag.default(false),
  /** The weights of the primary channel's loss, the mirror's, and the comparative module's. */
  lambda: weight.default(0.5),
  mu: weight.default(0.5),
  xi: weight.default(1),
  /** The chance that a training row is seen with its targets' names exchanged. */
  rename: fraction.default(0),
  /** The width that the comparative module projects to. */
  projection: count(4096).default(3),
  /** The first value of that projection's bias. A large one keeps the module quiet until the classifier has begun to learn. */
  projectionBias: weight.default(0),
  headDropout: fraction.default(0.1),
  ...columnSettings,
});
export type CortSettings = z.output<typeof CortSettings>;

/** What a method is made of. `features` are the states that the classifier reads, unless it reads the elements'. */
export function designOf({ method, without }: CortSettings) {
  if (without !== 'nothing' && method !== 'cort')
    throw new InputError(`The setting "without" is for the method cort, not ${method}.`);
  const channels = method === 'cort' && without !== 'mirror' ? 2 : 1;
  const features = (['cls', 'mask'] as const).filter((name) => name !== (method === 'fine-tuning' ? 'mask' : without));
  return { channels, features, contrasts: channels === 2 && without !== 'module' };
}

/** Appendix A.1 of the paper. */
const PAPER_RECIPES: [RegExp, Partial<CortSettings>][] = [
  [/^(FacebookAI\/)?roberta-base$/i, { lr: 1e-5 }],
  [/^(google-bert\/)?bert-base-uncased$/i, { lr: 1e-4, lambda: 0.9, mu: 0.1, headDropout: 0 }],
  [/^(xlnet\/)?xlnet-base-cased$/i, { lr: 1e-5, lambda: 1, mu: 1 }],
];

/**
 * An encoder would otherwise tell the two channels apart by memorising the targets' names, and take many epochs to learn
 * which target the sentence favours. docs/papers.md has the figures.
 */
const OWN_RECIPE = { epochs: 6, batchSize: 8, dropout: 0, rename: 0.5, projectionBias: 5 };

export function cortDefaults(model: string, { hiddenSize }: Architecture) {
  const paper = PAPER_RECIPES.find(([name]) => name.test(model))?.[1];
  return { ...OWN_RECIPE, lr: rateFor(hiddenSize, 2.5e-5, 1e-3), ...paper };
}
