import { split } from 'sentence-splitter';
import type { TextSpan } from './phrases';

/** The splitter takes more than linear time, so it is given about this many characters at once. */
const WINDOW = 4000;

/** It never splits inside these, so one that is left open would swallow the rest of a review. */
const PAIRED = /["“”()[\]{}（）「」『』【】《》｛｝［］]/g;
const CLOSING = /^["'”’)\]」』）]*/;

/** The ends that it misses: a stop with no space after it, though not as in "Node.Js", an ellipsis, and a quoted stop. */
const MISSED_ENDS =
  /(?<=[\p{L}\d)]{2}[.!?]{1,9})(?=(?:\p{Lu}\p{Ll}+|[AI])[ ,'’])(?<!\b(?:vs|Mrs?|Dr|St)\.)(?!(?:Com|Net|Org|Js|Io)\b)|(?<=…["'”’)]?|\.["”])(?= ?\p{Lu}\p{Ll}| I )/gu;

/** Abbreviations that end a sentence only if a capital follows, and those that never do. */
const UNIT =
  /(?:\b|(?<=\d))(?:lbs?|oz|kgs?|ft|in|mm|cm|mi|yds?|qt|gal|sq|cu|fl|hrs?|mins?|secs?|yrs?|mos?|wks?|pcs?|mpg|mph|max|no|gen|ver|pt|etc|inc|ltd|co|corp|[ap]\.m|u\.s)\.$/i;
const LEADING = /\b(?:approx|appx|est|avg|esp|incl|vs?|cf|e\.g|i\.e|mrs?|ms|dr|st|mt)\.$/i;

function isEnd(text: string, at: number): boolean {
  const [before, after] = [text.slice(Math.max(0, at - 10), at), text.slice(at, at + 3)];
  return !LEADING.test(before) && !(UNIT.test(before) && /^ ?[\p{Ll}\d$(]/u.test(after));
}

function endsWithin(line: string): number[] {
  const ends = Array.from(line.matchAll(MISSED_ENDS), ({ index }) => index);
  for (let start = 0; start < line.length; ) {
    const window = line.slice(start, start + WINDOW);
    const sentences = split(window.replace(PAIRED, ' ')).filter(({ type }) => type === 'Sentence');
    // Closing marks stay with their sentence.
    const found = sentences
      .slice(0, -1)
      .map(({ range: [, end] }) => start + end + (CLOSING.exec(window.slice(end))?.[0].length ?? 0));
    ends.push(...found.filter((end) => isEnd(line, end)));
    start = start + WINDOW >= line.length ? line.length : (found.at(-1) ?? start + WINDOW / 2);
  }
  return [...ends.sort((a, b) => a - b), line.length];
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
