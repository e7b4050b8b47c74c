// Counts comparisons up: by product, then by rival, then by aspect.

import { groupBy } from '../numbers';
import { plainOf } from '../text/plain';
import type { Comparison } from './analyze';
import { nameKey } from './names';

export const OUTCOMES = ['win', 'tie', 'loss'] as const;

/** A comparison as one of its two sides sees it. */
export interface Result {
  comparison: Comparison;
  side: number;
  outcome: (typeof OUTCOMES)[number];
}

export interface Standing {
  title: string;
  results: Result[];
  /** A product's rivals, or a rival's aspects. The most mentioned come first. */
  parts: Standing[];
}

const UNNAMED = ['The product under review', 'Nothing named'];

const nameOf = ({ names, targets }: Comparison, side: number) => names[side] ?? UNNAMED[side && Number(!targets[1])];

function standingsBy(
  results: Result[],
  titleOf: (result: Result) => string,
  partsOf: (some: Result[]) => Standing[],
): Standing[] {
  const titled = results.map((result) => ({ result, title: titleOf(result) }));
  const largestFirst = <Item>(groups: Item[][]) => groups.sort((a, b) => b.length - a.length);
  return largestFirst(groupBy(titled, ({ title }) => nameKey(title))).map((group) => {
    const some = group.map(({ result }) => result);
    return {
      title: largestFirst(groupBy(group, ({ title }) => title))[0][0].title,
      results: some,
      parts: partsOf(some),
    };
  });
}

/**
 * The products have standings and so, of two other names that are compared, does the more mentioned. A standing has every
 * comparison that its name is in.
 */
export function standingsOf(comparisons: Comparison[]): Standing[] {
  const keys = comparisons.map((comparison) => [0, 1].map((side) => nameKey(nameOf(comparison, side))));
  const mentions = new Map(groupBy(keys.flat(), String).map((group) => [group[0], group.length]));
  mentions.set(nameKey(UNNAMED[1]), 0);
  const products = new Set([UNNAMED[0], ...comparisons.flatMap(({ product }) => product ?? [])].map(nameKey));
  const leaders = keys
    .filter((pair) => !pair.some((key) => products.has(key)))
    .map((pair) => pair.toSorted().toSorted((a, b) => Number(mentions.get(b)) - Number(mentions.get(a)))[0]);
  const standing = products.union(new Set(leaders));
  const results = comparisons.flatMap((comparison, i) =>
    [0, 1]
      .filter((side) => standing.has(keys[i][side]) && keys[i].indexOf(keys[i][side]) === side)
      .map((side): Result => {
        const wins = (comparison.opinion === 'better') === !side;
        return { comparison, side, outcome: comparison.opinion === 'same' ? 'tie' : wins ? 'win' : 'loss' };
      }),
  );
  const aspectOf = ({ comparison: { aspect } }: Result) =>
    aspect ? plainOf(aspect.text).text.toLowerCase() : 'overall';
  const aspects = (some: Result[]) => standingsBy(some, aspectOf, () => []);
  const rivals = (some: Result[]) => standingsBy(some, ({ comparison, side }) => nameOf(comparison, 1 - side), aspects);
  return standingsBy(results, ({ comparison, side }) => nameOf(comparison, side), rivals).sort(
    (a, b) => Number(products.has(nameKey(b.title))) - Number(products.has(nameKey(a.title))),
  );
}
