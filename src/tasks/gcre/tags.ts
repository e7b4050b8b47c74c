// The pipeline baselines' view of a sentence: a tag on each word, and relations as every pairing of the tagged phrases.

import { findLoosely, type TextSpan } from '../../text/phrases';
import { type Extracted, extracted } from './format';
import { distinct, type Relation } from './rows';

/** The first target in the text, the second, and the aspect. */
const ROLES = 3;
/** 0 is outside every phrase. Each role then has a tag for a phrase's first word, and one for the others. */
export const TAGS = 1 + 2 * ROLES;

/** Runs of letters and digits, and every other visible character alone. */
export function* wordsOf(sentence: string): Generator<TextSpan> {
  for (const { 0: word, index } of sentence.matchAll(/[\p{L}\p{N}\p{M}]+|\S/gu)) yield [index, index + word.length];
}

/** Where phrases overlap, the earlier relation's keeps the words. */
export function tagWords(sentence: string, words: TextSpan[], relations: Relation[]): number[] {
  const tags = words.map(() => 0);
  const locate = (phrase: string | null) => (phrase === null ? undefined : findLoosely(sentence, phrase));
  for (const { targets, aspect } of relations) {
    const [first, second] = targets
      .map(locate)
      .filter((span) => span !== undefined)
      .sort((a, b) => a[0] - b[0]);
    [first, second, locate(aspect)].forEach((span, role) => {
      const inside = words.flatMap(([start, end], i) => (span && start < span[1] && end > span[0] ? i : []));
      if (inside.every((i) => !tags[i])) for (const i of inside) tags[i] = 1 + 2 * role + Number(i > inside[0]);
    });
  }
  return tags;
}

/** A long sentence's tags could otherwise pair up into millions of relations. */
const MOST_PHRASES = 16;

/** The Cartesian product of the three roles' phrases. A role with none is missing. */
export function pairTags(sentence: string, words: TextSpan[], tags: ArrayLike<number>): Extracted[] {
  const phrases: TextSpan[][] = [[], [], []];
  const roleOf = (i: number) => (tags[i] ? (tags[i] - 1) >> 1 : undefined);
  words.forEach(([start, end], i) => {
    const role = roleOf(i);
    if (role === undefined) return;
    const continues = tags[i] % 2 === 0 && roleOf(i - 1) === role;
    phrases[role].push([continues ? (phrases[role].pop() as TextSpan)[0] : start, end]);
  });
  if (!phrases[0].length) phrases.unshift(...phrases.splice(1, 1));
  if (!phrases[0].length) return [];
  const [firsts, seconds, aspects] = phrases.map((spans) => (spans.length ? spans.slice(0, MOST_PHRASES) : [null]));
  return distinct(
    firsts.flatMap((first) =>
      seconds.flatMap((second) => aspects.map((aspect) => extracted(sentence, first, second, aspect))),
    ),
  );
}
