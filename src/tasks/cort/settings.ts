import { z } from 'zod';
import { InputError } from '../../errors';
import { type Checkpoint, hasLanguageHead } from '../../models/checkpoint';
import { count, flag, fraction, rateFor, TrainSettings, weight } from '../../train/settings';
import { columnSettings } from '../columns';

export const CortSettings = TrainSettings.extend({
  /** CORT, or one of the paper's baselines. */
  method: z.enum(['cort', 'prompt', 'fine-tuning', 'multi-stage']).default('cort'),
  /** An ablation: the part that is left out. */
  without: z.enum(['nothing', 'module', 'mirror', 'cls', 'mask']).default('nothing'),
  /** `linear` is the paper's classifier. `verbalizer` starts it from the checkpoint's masked-LM head. */
  head: z.enum(['linear', 'verbalizer']).default('linear'),
  /** Leaves the token embeddings as they are. */
  freezeWords: flag.default(false),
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
export function designOf({ method, without, head }: CortSettings) {
  if (without !== 'nothing' && method !== 'cort')
    throw new InputError(`The setting "without" is for the method cort, not ${method}.`);
  const channels = method === 'cort' && without !== 'mirror' ? 2 : 1;
  const features = (['cls', 'mask'] as const).filter((name) => name !== (method === 'fine-tuning' ? 'mask' : without));
  if (head === 'verbalizer' && (method === 'multi-stage' || !features.includes('mask')))
    throw new InputError('The verbalizer reads the [MASK] state, and this method has none. Use --set head=linear.');
  return { channels, features, contrasts: channels === 2 && without !== 'module' };
}

/** XLNet's head is not a masked-LM's, and answers no prompt. */
export const hasMaskedLm = (checkpoint: Checkpoint) =>
  checkpoint.config.model_type !== 'xlnet' && checkpoint.architecture.kind === 'encoder' && hasLanguageHead(checkpoint);

/** Appendix A.1 of the paper. */
const PAPER_RECIPES: [RegExp, Partial<CortSettings>][] = [
  [/^(FacebookAI\/)?roberta-base$/i, { lr: 1e-5 }],
  [/^(google-bert\/)?bert-base-uncased$/i, { lr: 1e-4, lambda: 0.9, mu: 0.1, headDropout: 0 }],
  [/^(xlnet\/)?xlnet-base-cased$/i, { lr: 1e-5, lambda: 1, mu: 1 }],
];

/**
 * An encoder would otherwise tell the two channels apart by memorising the targets' names, and take many epochs to learn
 * which target the sentence favours. docs/papers.md says why.
 */
const SHARED_RECIPE = { batchSize: 8, dropout: 0, rename: 0.5, projectionBias: 5 };
const LINEAR_RECIPE = { ...SHARED_RECIPE, epochs: 6 };
const VERBALIZER_RECIPE = { ...SHARED_RECIPE, epochs: 3, warmup: 0.06, freezeWords: true };

export function cortDefaults(checkpoint: Checkpoint, given: Partial<CortSettings>) {
  const { folder, architecture } = checkpoint;
  const { method = 'cort', without = 'nothing' } = given;
  // The baselines and ablations are the paper's, so they keep its head.
  const suits = method === 'cort' && without === 'nothing' && hasMaskedLm(checkpoint);
  const { head = suits ? 'verbalizer' : 'linear' } = given;
  if (head === 'linear') {
    const paper = PAPER_RECIPES.find(([name]) => name.test(folder.name))?.[1];
    return { ...LINEAR_RECIPE, lr: rateFor(architecture.hiddenSize, 2.5e-5, 1e-3), ...paper };
  }
  if (!hasMaskedLm(checkpoint))
    throw new InputError(`${folder.name} has no tied masked-LM head for the verbalizer. Use --set head=linear.`);
  return { ...VERBALIZER_RECIPE, head, lr: rateFor(architecture.hiddenSize, 2e-5, 1e-3) };
}
