// Joins the public data sets into one, for models that should work on anyone's reviews.

import Papa from 'papaparse';
import { Random } from '../nn/random';
import { findLoosely, findPhrase } from '../text/phrases';
import { type Split, sentenceKey } from '../train/split';

/** A row of the usual table. One with no targets is a sentence that compares nothing. */
export type Entry = Record<'sentence' | 'target1' | 'target2' | 'aspect' | 'label', string>;

/** Undoes the data sets' spacing: "do n't , ( really )" becomes "don't, (really)". */
export const asTyped = (text: string): string =>
  text
    .replace(/-LRB-/g, '(')
    .replace(/-RRB-/g, ')')
    .replace(/`` ?| ?''/g, '"')
    .replace(/ (n't|'(?:s|re|ve|ll|d|m))\b/gi, '$1')
    .replace(/ ([,.;:!?%)])(?!\w)/g, '$1')
    .replace(/([($#]) /g, '$1');

/** Camera-COQE flags each sentence: 0 is one that compares nothing. */
export const coqeNonComparative = (text: string): string[] =>
  Array.from(text.matchAll(/^(.+?) *\t0\r?$/gm), ([, sentence]) => sentence);

const isQuoted = ({ sentence, target1, target2, aspect }: Entry, find: typeof findLoosely) =>
  [target1, target2, aspect].every((element) => !element || find(sentence, element));

const DETERMINER =
  /\b(?:the|an?|my|this|these|those|your|their|his|her|our|its|any|most|some|all)(?: (?:old|new|older|newer|previous|other|little|first|last|original|current|many))* $/i;

/**
 * CompSent-08's entries in CameraReview's manner, whose targets are whole phrases: "the iPod" where it has "iPod". A sentence
 * is left out if one of its elements is a paraphrase, which no extractor could write.
 */
export function asWholePhrases(entries: Entry[]): Entry[] {
  const whole = (sentence: string, target: string) => {
    const span = findPhrase(sentence, target);
    return span ? (sentence.slice(0, span[0]).match(DETERMINER)?.[0] ?? '') + sentence.slice(...span) : target;
  };
  const spoiled = new Set(entries.filter((entry) => !isQuoted(entry, findPhrase)).map(({ sentence }) => sentence));
  return entries
    .filter(({ sentence }) => !spoiled.has(sentence))
    .map((entry) => ({
      ...entry,
      target1: whole(entry.sentence, entry.target1),
      target2: whole(entry.sentence, entry.target2),
    }));
}

/** Half of the sentences, chosen by their text, are respelled as people type. A sentence's rows go together. */
function withTyping(entries: Entry[]): Entry[] {
  const respelled = (entry: Entry) =>
    Object.fromEntries(Object.entries(entry).map(([key, text]) => [key, asTyped(text)])) as Entry;
  const spoiled = new Set(
    entries.filter((entry) => !isQuoted(respelled(entry), findLoosely)).map(({ sentence }) => sentence),
  );
  return entries.map((entry) =>
    !spoiled.has(entry.sentence) && new Random('typed', entry.sentence).below(2) ? respelled(entry) : entry,
  );
}

/** A split of all the sources, as CSV, less every sentence that any source has in a later split. */
export function combinedTable(sources: Record<Split, Entry[]>, split: Split): string {
  const later = { train: [...sources.valid, ...sources.test], valid: sources.test, test: [] }[split];
  const held = new Set(later.map(({ sentence }) => sentenceKey(sentence)));
  // One corpus may call non-comparative what another has a relation for.
  const comparing = new Set(
    Object.values(sources)
      .flat()
      .filter(({ target1, target2 }) => target1 || target2)
      .map(({ sentence }) => sentenceKey(sentence)),
  );
  const kept = sources[split].filter(({ sentence, target1, target2 }) => {
    const key = sentenceKey(sentence);
    return !held.has(key) && (target1 || target2 || !comparing.has(key));
  });
  return Papa.unparse(split === 'test' ? kept : withTyping(kept), {
    columns: ['sentence', 'target1', 'target2', 'aspect', 'label'],
  });
}
