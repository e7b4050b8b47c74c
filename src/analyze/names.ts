// Says who a comparison's targets are, so that "it", "this car" and "my G90" count as one.

import Papa from 'papaparse';
import { InputError } from '../errors';
import { plainOf } from '../text/plain';

/** A name, or a name and then its other spellings. */
export type Names = readonly (string | readonly string[])[];
export type Pair = [string | null, string | null];

/** A name on each line, perhaps with other spellings after commas, semicolons or tabs. */
export function parseNames(file: string, text: string): string[][] {
  const lines = text.split(/\r\n?|\n/).map((line, index) => {
    const unquoted = line.replace(/^".*?"|(?<=[,;\t] *)".*?"/g, '');
    const { data, errors } = Papa.parse<string[]>(line, { delimiter: /[\t;]/.exec(unquoted)?.[0] ?? ',' });
    if (errors.length) throw new InputError(`${file}, line ${index + 1}: a quote is out of place. Remove it.`);
    return data
      .flat()
      .map((cell) => cell.trim())
      .filter(Boolean);
  });
  return lines.filter(({ length }) => length);
}

const DETERMINER = /^(?:(?:the|an?(?! \d)|my|our|your|his|her|their|that|those) )+(?=\S)/i;
/** With a capital before another, it is a part of the name, as in New Balance. */
const AGE = /^(?:(?:very|trusty|old|older|new|newer|previous|current) |(?:Old|New) (?=\p{Ll}))+(?=\S)/u;
const FORMER = /\b(old|older|previous)\b/i;
/** "My old one" names nothing without its adjective. */
const NOUNLESS = /^(ones?|models?|versions?|units?|things?|stuff)$/i;
const UNDER_REVIEW = /^(it|its|it['’]s|(this|these)\b.*)$/i;
/** These stand for the product unless the other side does. */
const PRONOUN = /^(they|they['’]re|their|theirs|them|mine|ours|that|those|here)$/i;
const KIND =
  /^(product|item|device|unit|phone|speaker|camera|laptop|car|hotel|place|restaurant|game|app|book|movie|film)$/i;
/** After a name, these make it another model's. */
const ANOTHER_MODEL = /^(\d{1,3}[a-z]?|pro|max|plus|mini|ultra|lite|air|se|xl|[sx])$/i;

/** Only so many spellings are remembered, so that a stream of any length takes bounded memory. */
const MOST_NAMES = 2 ** 17;
const MOST_WORDS = 12;

/** Equal for spellings that differ in case, accents, spaces, punctuation, or a plural or possessive s. */
export function nameKey(text: string): string {
  const plain = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}|['’]/gu, '');
  return (
    plain
      .replace(/(?<=\p{L}{3})s\W*$/u, '')
      .match(/[\p{L}\p{N}]+[+#]*/gu)
      ?.join('') ?? text
  );
}

/** Every run of a text's words, the longest first, and the word after it. */
function runsOf(text: string): { key: string; next?: string }[] {
  const words = text.split(/\s+/).slice(0, MOST_WORDS);
  return words.flatMap((_, fewer) =>
    words.slice(0, fewer + 1).map((__, start) => {
      const end = start + words.length - fewer;
      return { key: nameKey(words.slice(start, end).join(' ')), next: words[end] };
    }),
  );
}

/** A Genesis G90 is also "the G90" and, as a comparison's subject, "the Genesis". A shop's title goes on after the name. */
function isCalled(product: string, text: string, isSubject: boolean): boolean {
  const [name, key] = [product.replace(/\s*[(,|].*|\s[-–—]\s.*/, '') || product, nameKey(text)];
  return (
    key === nameKey(product) ||
    (/\p{L}/u.test(text) && runsOf(name).some((run) => run.key === key && (isSubject || !run.next)))
  );
}

/** Returns the function that names a comparison's targets. A name that is not listed is spelled as it first was. */
export function namer(names: Names = []): (targets: Pair, product?: string) => Pair {
  const listed = new Map(
    names.flatMap((entry) => [entry].flat().map((spelling, _, [name]) => [nameKey(spelling), name] as const)),
  );
  const seen = new Map<string, string>();
  const spelled = (text: string) =>
    seen.size < MOST_NAMES ? seen.getOrInsert(nameKey(text), text) : (seen.get(nameKey(text)) ?? text);

  /** Undefined for the product. */
  function nameOf(text: string, isSubject: boolean, product?: string): string | undefined {
    if (UNDER_REVIEW.test(text) || (isSubject && KIND.test(text))) return undefined;
    const bare = text.replace(AGE, '');
    if (NOUNLESS.test(bare) || PRONOUN.test(bare)) return spelled(text);
    const known = runsOf(text).find(({ key, next = '' }) => listed.has(key) && !ANOTHER_MODEL.test(next));
    const name = known ? (listed.get(known.key) as string) : bare;
    if (!product || !isCalled(product, name, isSubject && !known)) return known ? name : spelled(bare);
    // "My old Kindle" is not the Kindle under review.
    return FORMER.test(text) ? spelled(text) : undefined;
  }

  return (targets, given) => {
    const product = given?.trim() ? (listed.get(nameKey(given)) ?? given.trim()) : undefined;
    const written = targets.map(
      (target) => target && plainOf(target).text.replace(/\s+/g, ' ').replace(DETERMINER, ''),
    );
    const found = written.map((text, side) =>
      text === null ? (side ? null : undefined) : nameOf(text, !side, product),
    );
    const pronoun = written.findIndex((text) => text && PRONOUN.test(text));
    if (pronoun >= 0 && !found.includes(undefined)) found[pronoun] = undefined;
    const [first, second] = found.map((name) => (name === undefined ? (product ?? null) : name));
    if (first !== second || written[1] === null) return [first, second];
    // Nothing is compared with itself, so one side keeps the words that tell it apart.
    return written[0] && FORMER.test(written[0]) ? [written[0], second] : [first, written[1]];
  };
}
