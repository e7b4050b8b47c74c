import { split } from 'sentence-splitter';
import type { TextSpan } from './phrases';

/** The splitter takes more than linear time, so it is given about this many characters at once. */
const WINDOW = 4000;

/** It never splits inside these, so one that is left open would swallow the rest of a review. */
const PAIRED = /["“”()[\]{}（）「」『』【】《》｛｝［］]/g;
const CLOSING = /^["'”’)\]」』）]*/;

/** The ends that it misses: a stop with no space after it, though not as in "Node.Js"; an ellipsis; and a quoted stop. */
const MISSED_ENDS = new RegExp(
  [
    /(?<=[\p{L}\d)]{2}[.!?]{1,9})(?=(?:[ie]?\p{Lu}\p{Ll}+|[AI]|(?<=\p{Ll}.)\p{Lu}{2,})[ ,'’])(?!(?:Com|Net|Org|Js|Io|COM|NET|JS)\b)/u,
    /(?<=…["'”’)]?|\.["”])(?= ?\p{Lu}\p{Ll}| I )/u,
    // It takes these for titles.
    /(?<=\b(?:ST|MS|ms)\.)(?= \p{Lu})/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gu',
);

/** Abbreviations that end a sentence only if a capitalised word follows, and those that never do. */
const UNIT =
  /(?:\b|(?<=\d))(?:lbs?|oz|kgs?|ft|in|mm|cm|mi|yds?|qt|gal|sq|cu|fl|hrs?|mins?|secs?|yrs?|mos?|wks?|pcs?|mpg|mph|max|no|gen|ver|pt|etc|inc|ltd|co|corp|[ap]\.m|u\.s)\.$/i;
const LEADING = /\b(?:[Aa]pprox|appx|est|avg|esp|incl|[Vv][Ss]?|cf|e\.g|i\.e|Mrs?|Ms|Dr|St|Mt)\.$/;
/** These end none before a word in lower case: other abbreviations, such as any with no vowel; a pause; and an aside. */
const WEAK = /(?:(?:^|[\s.])(?:[^aeiou\s\d.]{1,4}|orig|reg|adj|mod|diff|temp|vol|cal|elec|alt|dept)\.|\.\.|[!?]\))$/i;

function isEnd(text: string, at: number): boolean {
  const [before, after] = [text.slice(Math.max(0, at - 10), at), text.slice(at, at + 4)];
  if (LEADING.test(before) || (WEAK.test(before) && /^ \p{Ll}/u.test(after))) return false;
  return !(UNIT.test(before) && /^ ?([\p{Ll}\d$(]|\p{Lu}{2})/u.test(after));
}

function endsWithin(line: string): number[] {
  const ends = Array.from(line.matchAll(MISSED_ENDS), ({ index }) => index);
  for (let start = 0; start < line.length;) {
    const window = line.slice(start, start + WINDOW);
    const sentences = split(window.replace(PAIRED, ' ')).filter(({ type }) => type === 'Sentence');
    // Closing marks stay with their sentence.
    const found = sentences
      .slice(0, -1)
      .map(({ range: [, end] }) => start + end + (CLOSING.exec(window.slice(end))?.[0].length ?? 0));
    ends.push(...found);
    start = start + WINDOW >= line.length ? line.length : (found.at(-1) ?? start + WINDOW / 2);
  }
  return [...ends.filter((end) => isEnd(line, end)).sort((a, b) => a - b), line.length];
}

/** Where each sentence is in the text, with no space around it. A line break ends one. */
export function* sentencesOf(text: string): Generator<TextSpan> {
  for (const { 0: line, index } of text.matchAll(/[^\n]+/g)) {
    let start = 0;
    for (const end of endsWithin(line)) {
      const piece = line.slice(start, end);
      if (piece.trim()) yield [index + end - piece.trimStart().length, index + start + piece.trimEnd().length];
      start = end;
    }
  }
}
