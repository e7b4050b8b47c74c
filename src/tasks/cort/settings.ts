import type { z } from 'zod';
import type { Architecture } from '../../models/model';
import { count, fraction, TrainSettings, weight } from '../../train/settings';
import { columnSettings } from '../columns';

export const CortSettings = TrainSettings.extend({
  /** The weights of the primary channel's loss, the mirror's, and the comparative module's. */
  lambda: weight.default(0.5),
  mu: weight.default(0.5),
  xi: weight.default(1),
  /** The width that the comparative module projects to. */
  projection: count(4096).default(3),
  headDropout: fraction.default(0.1),
  ...columnSettings,
});
export type CortSettings = z.output<typeof CortSettings>;

/** Appendix A.1 of the paper. */
const PAPER_RECIPES: [RegExp, Partial<CortSettings>][] = [
  [/^(FacebookAI\/)?roberta-base$/i, { lr: 1e-5 }],
  [/^(google-bert\/)?bert-base-uncased$/i, { lr: 1e-4, lambda: 0.9, mu: 0.1, headDropout: 0 }],
  [/^(xlnet\/)?xlnet-base-cased$/i, { lr: 1e-5, lambda: 1, mu: 1 }],
];

export function cortDefaults(model: string, { hiddenSize }: Architecture) {
  // Wider encoders want lower rates: 1e-4 at MiniLM's width, 2.5e-5 at BERT-base's.
  const lr = Number(Math.min(1e-3, 1e-4 * (384 / hiddenSize) ** 2).toPrecision(2));
  return { epochs: 6, lr, ...PAPER_RECIPES.find(([name]) => name.test(model))?.[1] };
}
