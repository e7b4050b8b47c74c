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

/** Each comparison counts once: for its review's product if that is in it, and otherwise for its more mentioned side. */
export function standingsOf(comparisons: Comparison[]): Standing[] {
  const keys = comparisons.map((comparison) => [0, 1].map((side) => nameKey(nameOf(comparison, side))));
  const mentions = new Map(groupBy(keys.flat(), String).map((group) => [group[0], group.length]));
  const products = new Set([UNNAMED[0], ...comparisons.flatMap(({ product }) => product ?? [])].map(nameKey));
  const results = comparisons.map((comparison, i): Result => {
    const [first, second] = keys[i].map((key) => [
      Number(key === nameKey(comparison.product ?? UNNAMED[0])),
      Number(products.has(key)),
      key === nameKey(UNNAMED[1]) ? 0 : (mentions.get(key) ?? 0),
      // Of equals, the same one must lead whichever is written first.
      Number(key === keys[i].toSorted()[0]),
    ]);
    const side = Number((second.map((rank, at) => rank - first[at]).find(Boolean) ?? 0) > 0);
    const outcome =
      comparison.opinion === 'same' ? 'tie' : (comparison.opinion === 'better') === !side ? 'win' : 'loss';
    return { comparison, side, outcome };
  });
  const aspectOf = ({ comparison: { aspect } }: Result) =>
    aspect ? plainOf(aspect.text).text.toLowerCase() : 'overall';
  const aspects = (some: Result[]) => standingsBy(some, aspectOf, () => []);
  const rivals = (some: Result[]) => standingsBy(some, ({ comparison, side }) => nameOf(comparison, 1 - side), aspects);
  return standingsBy(results, ({ comparison, side }) => nameOf(comparison, side), rivals).sort(
    (a, b) => Number(products.has(nameKey(b.title))) - Number(products.has(nameKey(a.title))),
  );
}
