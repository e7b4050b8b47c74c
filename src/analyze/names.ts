// Says who a comparison's targets are, so that "it", "this car" and "my G90" count as one.

import Papa from 'papaparse';
import { plainOf } from '../text/plain';

/** A name, or a name and then its other spellings. */
export type Names = readonly (string | readonly string[])[];
export type Pair = [string | null, string | null];

/** A name on each line, perhaps with other spellings after commas, semicolons or tabs. */
export const parseNames = (text: string): string[][] =>
  Papa.parse<string[]>(text, { delimiter: ',', newline: '\n', skipEmptyLines: 'greedy' })
    .data.map((cells) =>
      cells
        .flatMap((cell) => cell.split(/[;\t]/))
        .map((cell) => cell.trim())
        .filter(Boolean),
    )
    .filter(({ length }) => length);

const DETERMINER = /^(?:(?:the|an?|my|our|your|his|her|their|that|those) +)+(?=\S)/i;
const AGE = /^(?:(?:very|good|trusty|old|older|new|newer|previous|current) +)+(?=\S)/i;
/** "My old one" names nothing without its adjective. */
const NOUNLESS = /^(ones?|models?|versions?|units?|things?|stuff)$/i;
const UNDER_REVIEW = /^(it|its|it['’]s|(this|these)\b.*)$/i;
/** As the thing compared against, these are something else. */
const AS_SUBJECT = /^(they|they['’]re|their|theirs|them|mine|ours|that|those|here)$/i;

/** Only so many spellings are remembered, so that a stream of any length takes bounded memory. */
const MOST_NAMES = 2 ** 17;

const wordsOf = (text: string) =>
  text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}|['’]/gu, '')
    .match(/\p{L}+[+#]*|\p{N}+/gu) ?? [text];

/** Equal for spellings that differ in case, accents, spaces, punctuation, or a plural or possessive s. */
export const nameKey = (text: string): string =>
  wordsOf(text)
    .join('')
    .replace(/(?<=\p{L}{3})s$/u, '');

/** The keys of every run of a text's words, the longest first. */
function runsOf(text: string): string[] {
  const words = wordsOf(text).slice(0, 12);
  return words.flatMap((_, fewer) =>
    words.slice(0, fewer + 1).map((__, start) => nameKey(words.slice(start, start + words.length - fewer).join(' '))),
  );
}

/** Returns the function that names a comparison's targets. A name that is not listed is spelled as it first was. */
export function namer(names: Names = []): (targets: Pair, product?: string) => Pair {
  const listed = new Map(
    names.flatMap((entry) => [entry].flat().map((spelling, _, [name]) => [nameKey(spelling), name] as const)),
  );
  const seen = new Map<string, string>();
  function spelled(text: string): string {
    const key = nameKey(text);
    if (!seen.has(key) && seen.size < MOST_NAMES) seen.set(key, text);
    return listed.get(key) ?? seen.get(key) ?? text;
  }

  return (targets, given) => {
    const product = given?.trim() ? (listed.get(nameKey(given)) ?? given.trim()) : null;
    // A product is also called by the end of its name, as a Genesis G90 is "the G90".
    const ownKeys = [product, given].flatMap((name) =>
      name?.trim()
        ? name
            .trim()
            .split(/\s+/)
            .map((_, i, words) => words.slice(i).join(' '))
        : [],
    );
    const isOwn = (text: string) => ownKeys.some((name) => /\p{L}/u.test(name) && nameKey(name) === nameKey(text));
    const written = targets.map(
      (target) => target && plainOf(target).text.replace(/\s+/g, ' ').replace(DETERMINER, ''),
    );
    const [first, second] = written.map((text, side) => {
      if (text === null) return side ? null : product;
      const known = runsOf(text).find((key) => listed.has(key));
      if (known) return listed.get(known) as string;
      if (UNDER_REVIEW.test(text) || (!side && AS_SUBJECT.test(text))) return product;
      const bare = text.replace(AGE, '');
      return isOwn(bare) ? product : spelled(NOUNLESS.test(bare) ? text : bare);
    });
    // "My old Kindle" is not the Kindle that it is compared with.
    if (first !== second || written[1] === null) return [first, second];
    const other = Number(!(written[0] && AGE.test(written[0]) && !/^(new|current)/i.test(written[0])));
    return [first, second].with(other, written[other]) as Pair;
  };
}
