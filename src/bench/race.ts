// Times two versions of a benchmark in turns, and says whether they differ.

import { median, range } from '../numbers';
import type { Measured } from './benchmark';

export interface Verdict {
  name: string;
  shape: string;
  variant: string;
  /** Medians over the rounds. `ratio` is the new time over the old. */
  oldMs: number;
  ms: number;
  ratio: number;
  interval: [number, number];
  verdict: 'faster' | 'slower' | 'same' | 'inconclusive';
}

/** With fewer, not even the extremes hold the median 19 times in 20. */
export const FEWEST_ROUNDS = 6;
/** A smaller difference is not worth a change. */
const MARGIN = 1.03;

/** At least 95% for the median, by the sign test, which assumes nothing of the noise's distribution. */
export function medianInterval(values: number[]): [number, number] {
  const sorted = values.toSorted((a, b) => a - b);
  const { length } = sorted;
  let dropped = 0;
  // The chance that exactly, and that at most, `dropped` + 1 values fall on one side.
  let exactly = length / 2 ** length;
  for (let atMost = exactly + 2 ** -length; atMost <= 0.025; atMost += exactly) {
    dropped++;
    exactly *= (length - dropped) / (dropped + 1);
  }
  return [sorted[dropped], sorted[length - 1 - dropped]];
}

export function verdictOf([low, high]: [number, number]): Verdict['verdict'] {
  if (low >= 1 / MARGIN && high <= MARGIN) return 'same';
  return high < 1 ? 'faster' : low > 1 ? 'slower' : 'inconclusive';
}

type Side = () => Promise<Measured[]>;

/** The sides swap places in each round, so that neither always finds the caches or the clocks warm. */
export async function race(old: Side, now: Side, rounds: number): Promise<Verdict[]> {
  const turns: [Measured[], Measured[]][] = [];
  for (const round of range(rounds))
    turns.push(
      round % 2 ? ([await now(), await old()].reverse() as [Measured[], Measured[]]) : [await old(), await now()],
    );
  return turns[0][1].flatMap(({ name, shape, variant }) => {
    const [before, after] = [0, 1].map((side) =>
      turns.flatMap((turn) => turn[side].find((one) => one.name === name)?.ms ?? []),
    );
    if (!before.length) return [];
    const ratios = after.map((ms, round) => ms / before[round]);
    const interval = medianInterval(ratios);
    return {
      name,
      shape,
      variant,
      oldMs: median(before),
      ms: median(after),
      ratio: median(ratios),
      interval,
      verdict: verdictOf(interval),
    };
  });
}
