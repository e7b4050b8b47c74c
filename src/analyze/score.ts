// The chance that a whole answer is right, from what each model thinks of its own part.

import { z } from 'zod';

/** The weights of a logistic regression on the models' log-odds, and the least score that is shown by default. */
export const Calibration = z.object({
  filter: z.number(),
  targets: z.number(),
  opinion: z.number(),
  bias: z.number(),
  threshold: z.number(),
});
export type Calibration = z.output<typeof Calibration>;

/** Each model's probability: that the sentence compares, of the two targets, and of the opinion. */
export type Evidence = Record<'filter' | 'targets' | 'opinion', number>;

/** Past this, a model's confidence says nothing more. */
const SUREST = 1 - 1e-3;

export function logOdds(probability: number): number {
  const bounded = Math.min(SUREST, Math.max(1 - SUREST, probability));
  return Math.log(bounded / (1 - bounded));
}

export function scoreOf(evidence: Evidence, calibration?: Calibration): number {
  if (!calibration) return evidence.targets * evidence.opinion;
  const parts = (['filter', 'targets', 'opinion'] as const).map((key) => calibration[key] * logOdds(evidence[key]));
  return 1 / (1 + Math.exp(-parts.reduce((total, part) => total + part, calibration.bias)));
}
