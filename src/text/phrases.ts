// Finds phrases in a text, in any letter case, and replaces them.

/** Indices into a string, as `slice` takes them. */
export type TextSpan = [start: number, end: number];

const WORD_CHARACTER = /[\p{L}\p{N}]/u;

/** Whether `index` is the edge of a character, with its accents, and is not inside a word. */
export function isBoundary(text: string, index: number): boolean {
  const [before, after] = [text.slice(Math.max(0, index - 2), index), text.slice(index, index + 2)];
  if (/^[\p{M}\udc00-\udfff]/u.test(after)) return false;
  return !(/[\p{L}\p{N}\p{M}]$/u.test(before) && WORD_CHARACTER.test([...after][0] ?? ''));
}

/** Lower case with every character in its place: İ alone would grow, and Σ has two lower forms. */
const fold = (text: string) => text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');

/** Every place where the phrase occurs, overlaps included, whether or not it is part of a longer word. */
function* occurrences(text: string, phrase: string): Generator<TextSpan> {
  const [haystack, needle] = [fold(text), fold(phrase)];
  for (let at = needle ? haystack.indexOf(needle) : -1; at >= 0; at = haystack.indexOf(needle, at + 1))
    yield [at, at + needle.length];
}

/** The occurrences that start and end on word boundaries. */
export function* mentions(text: string, phrase: string): Generator<TextSpan> {
  for (const span of occurrences(text, phrase)) if (span.every((index) => isBoundary(text, index))) yield span;
}

/** The first of those from `from` on. */
export function findPhrase(text: string, phrase: string, from = 0): TextSpan | undefined {
  for (const span of mentions(text, phrase)) if (span[0] >= from) return span;
  return undefined;
}

/** The same or, failing that, the first occurrence inside a word. */
export const findLoosely = (text: string, phrase: string): TextSpan | undefined =>
  findPhrase(text, phrase) ?? occurrences(text, phrase).next().value;

export const overlap = (a: TextSpan, b: TextSpan): boolean => a[0] < b[1] && b[0] < a[1];

export interface Edit {
  span: TextSpan;
  text: string;
}

/** The edits must not overlap. */
export function replaceSpans(text: string, edits: Edit[]): string {
  const sorted = edits.toSorted((a, b) => a.span[0] - b.span[0]);
  const kept = (i: number) => text.slice(sorted[i - 1]?.span[1], sorted[i]?.span[0]);
  return kept(0) + sorted.map((edit, i) => edit.text + kept(i + 1)).join('');
}
