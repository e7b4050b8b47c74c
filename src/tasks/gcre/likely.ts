// Chooses relations by their own probability, summed over every output that has them, whatever else it has and in any order.

import { groupBy, sum } from '../../numbers';
import type { Extracted } from './format';
import { relationKey } from './rows';

/** What one output says. No two readings are of the same output. */
export interface Reading {
  relations: Extracted[];
  probability: number;
}

/** A relation that comes with a likelier one less often than this is another guess at it, as "D80" is at "the D80". */
const TOGETHER = 0.05;

/** A missing element comes last. */
const placesOf = ({ spans }: Extracted) =>
  [...spans.targets, spans.aspect].map((span) => span?.[0] ?? Number.MAX_SAFE_INTEGER);

function inTextOrder(a: Extracted, b: Extracted): number {
  const [mine, theirs] = [a, b].map(placesOf);
  return mine.map((place, i) => place - theirs[i]).find(Boolean) ?? 0;
}

const chanceOf = (readings: Iterable<Reading>) => sum(Array.from(readings, ({ probability }) => probability));

export function likelyRelations(readings: Reading[], threshold: number): Extracted[] {
  const sightings = readings
    .toSorted((a, b) => b.probability - a.probability)
    .flatMap((reading) => reading.relations.map((relation) => ({ relation, reading })));
  const candidates = groupBy(sightings, ({ relation }) => relationKey(relation))
    .map((group) => {
      const within = new Set(group.map(({ reading }) => reading));
      return { relation: group[0].relation, within, probability: chanceOf(within) };
    })
    .filter(({ probability }) => probability >= threshold)
    .sort((a, b) => b.probability - a.probability);
  const kept: typeof candidates = [];
  for (const candidate of candidates) {
    const chanceWith = (other: Set<Reading>) => chanceOf([...candidate.within].filter((reading) => other.has(reading)));
    if (kept.every(({ within }) => chanceWith(within) >= TOGETHER * candidate.probability)) kept.push(candidate);
  }
  return kept.map(({ relation }) => relation).sort(inTextOrder);
}
