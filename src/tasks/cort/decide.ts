// Turns the two channels' probabilities into one answer, so that swapping the targets always flips it exactly.

import { RunError } from '../../errors';
import { OPINIONS, type Opinion, opposite } from './rows';

export type Probabilities = Record<Opinion, number>;

export interface Decision {
  label: Opinion;
  /** The probability of `label`. */
  score: number;
  /** Those of the channel that decided, for the targets in the row's order. */
  probabilities: Probabilities;
  /** Whether both channels gave this answer, if there are two. */
  channelsAgree?: boolean;
}

const tabulate = (value: (opinion: Opinion) => number) =>
  Object.fromEntries(OPINIONS.map((opinion) => [opinion, value(opinion)])) as Probabilities;

const flipped = (probabilities: Probabilities) => tabulate((opinion) => probabilities[opposite(opinion)]);

export const flip = (decision: Decision): Decision => ({
  ...decision,
  label: opposite(decision.label),
  probabilities: flipped(decision.probabilities),
});

export function answerOf(values: readonly number[]): Decision {
  if (!values.every(Number.isFinite))
    throw new RunError('The model gave a probability that is not finite. Check its weights, or use --precision f32.');
  const score = Math.max(...values);
  const probabilities = tabulate((opinion) => values[OPINIONS.indexOf(opinion)]);
  return { label: OPINIONS[values.indexOf(score)], score, probabilities };
}

/** The more confident channel decides. Each list is in the order of OPINIONS, for that channel's own order of targets. */
export function decide(primary: readonly number[], mirror: readonly number[]): Decision {
  const [a, b] = [answerOf(primary), flip(answerOf(mirror))];
  const channelsAgree = a.label === b.label;
  if (a.score !== b.score) return { ...(a.score > b.score ? a : b), channelsAgree };
  const probabilities = tabulate((opinion) => (a.probabilities[opinion] + b.probabilities[opinion]) / 2);
  const label = channelsAgree ? a.label : 'same';
  return { label, score: probabilities[label], probabilities, channelsAgree };
}
