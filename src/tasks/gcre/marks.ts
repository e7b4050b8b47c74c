// How the `spans` method marks a sentence's words, and how it reads spans back from the marks' probabilities.

import { range, sum } from '../../numbers';
import { findLoosely, mentions, overlap, type TextSpan } from '../../text/phrases';
import type { Relation } from './rows';

/** `first` is the subject of a comparison, and `second` what it is compared against. */
export const ROLES = ['first', 'second', 'aspect'] as const;
export type Role = (typeof ROLES)[number];

/** A span as its first word, and the word after its last. */
export type Words = [start: number, end: number];
export type Marked = Partial<Record<Role, Words>>;

const AFTER_CUE = /\b(than|then|as|to|over|with|like|unlike|beats?|vs\.?) +((the|an?|my|our|your) +)?$/i;

/** Whether the span follows words such as "than my". */
export const followsCue = (sentence: string, [start]: TextSpan): boolean =>
  AFTER_CUE.test(sentence.slice(Math.max(0, start - 20), start));

/** A table gives phrases and not their places. Of several mentions, these are the likeliest to be meant. */
export function locate(sentence: string, words: TextSpan[], { targets: [first, second], aspect }: Relation): Marked {
  const placesOf = (phrase: string | null): TextSpan[] => {
    const whole = phrase ? [...mentions(sentence, phrase)] : [];
    const loose = phrase && !whole.length ? findLoosely(sentence, phrase) : undefined;
    return loose ? [loose] : whole;
  };
  const seconds = placesOf(second);
  const against = seconds.find((span) => followsCue(sentence, span)) ?? seconds.at(-1);
  // A subject mostly comes before.
  const distance = (span: TextSpan) => (against ? (span[0] < against[0] ? 1 : -4) * (against[0] - span[0]) : span[0]);
  const nearest = (phrase: string | null) =>
    placesOf(phrase)
      .filter((span) => !against || !overlap(span, against))
      .sort((a, b) => distance(a) - distance(b))[0];
  const inWords = (span?: TextSpan): Words | undefined => {
    const inside = range(words.length).filter((i) => span && overlap(span, words[i]));
    return inside.length ? [inside[0], inside[0] + inside.length] : undefined;
  };
  return { first: inWords(nearest(first)), second: inWords(against), aspect: inWords(nearest(aspect)) };
}

/** Tags are as in tags.ts. Where spans overlap, a `second` keeps its words, and then a `first`. */
export function tagsOf(count: number, relations: Marked[]): number[] {
  const tags = Array<number>(count).fill(0);
  for (const role of ['aspect', 'first', 'second'] as const)
    for (const [start, end] of relations.flatMap((marked) => (marked[role] ? [marked[role]] : []))) {
      tags.fill(2 + 2 * ROLES.indexOf(role), start, end);
      tags[start]--;
    }
  return tags;
}

/** For each word, the probability of each tag. */
export type Marks = Float32Array[];

const begins = (marks: Marks, word: number, role: Role) => marks[word][1 + 2 * ROLES.indexOf(role)];
const continues = (marks: Marks, word: number, role: Role) => marks[word][2 + 2 * ROLES.indexOf(role)];
const within = (marks: Marks, word: number, role: Role) => begins(marks, word, role) + continues(marks, word, role);

/** The span of this role around a word: its neighbours that are at least half as likely, up to where another begins. */
export function spanAround(marks: Marks, word: number, role: Role): Words {
  const least = Math.max(within(marks, word, role) / 2, 0.02);
  const joins = (next: number) =>
    next > 0 &&
    next < marks.length &&
    continues(marks, next, role) > begins(marks, next, role) &&
    Math.min(within(marks, next - 1, role), within(marks, next, role)) >= least;
  let [start, end] = [word, word + 1];
  while (joins(start)) start--;
  while (joins(end)) end++;
  return [start, end];
}

export interface Candidate {
  span: Words;
  /** Its likeliest word, and that word's probability of having the role. */
  peak: number;
  probability: number;
}

/** The spans of a role that reach `floor`, in the sentence's order. */
export function candidatesOf(marks: Marks, role: Role, floor: number): Candidate[] {
  const peaks = range(marks.length)
    .map((peak) => ({ peak, probability: within(marks, peak, role) }))
    .filter(({ probability }) => probability >= floor)
    .sort((a, b) => b.probability - a.probability);
  const found: Candidate[] = [];
  for (const one of peaks) {
    const span = spanAround(marks, one.peak, role);
    // What touches a likelier span is its doubtful edge.
    if (!found.some((other) => overlap([span[0] - 1, span[1] + 1], other.span))) found.push({ ...one, span });
  }
  return found.sort((a, b) => a.peak - b.peak);
}

/** The spans that a pointer chooses, likeliest first. `shares` has the probability of none, and then of each word. */
export function pointedAt(marks: Marks, shares: Float32Array, role: Role): { span?: Words; probability: number }[] {
  const choices: { span?: Words; probability: number }[] = [{ probability: shares[0] }];
  for (const word of range(marks.length)
    .sort((a, b) => shares[b + 1] - shares[a + 1])
    .slice(0, 4)) {
    const span = spanAround(marks, word, role);
    if (choices.some((other) => other.span && overlap(span, other.span))) continue;
    choices.push({ span, probability: sum(Array.from(shares.subarray(span[0] + 1, span[1] + 1))) });
  }
  return choices.sort((a, b) => b.probability - a.probability);
}
