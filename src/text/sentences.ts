import { split } from 'sentence-splitter';
import type { TextSpan } from './phrases';

/** The splitter takes more than linear time, so it is given about this many characters at once. */
const WINDOW = 4000;

/** It never splits inside these, so one that is left open would swallow the rest of a review. */
const PAIRED = /["()[\]{}（）「」『』【】《》｛｝［］]/g;

/** A line ends a sentence, unless the next goes on in lower case, as in wrapped text. */
const LINE_BREAK = /\n(?![ \t]*\p{Ll})/gu;

function* endsWithin(text: string, from: number, to: number): Generator<number> {
  for (let start = from; start < to; ) {
    const window = text.slice(start, Math.min(start + WINDOW, to));
    const sentences = split(window.replace(PAIRED, ' ')).filter(({ type }) => type === 'Sentence');
    // Closing marks stay with their sentence.
    const ends = sentences
      .slice(0, -1)
      .map(({ range: [, end] }) => start + end + (/^["')\]」』）]*/.exec(window.slice(end))?.[0].length ?? 0));
    yield* ends;
    // A sentence that fills a whole window is cut at a space.
    const cut = ends.at(-1) ?? start + (window.lastIndexOf(' ') + 1 || window.replace(/[\ud800-\udbff]$/, '').length);
    start = start + WINDOW >= to ? to : cut;
    if (start !== ends.at(-1)) yield start;
  }
}

/** Where each sentence is in the text, with no space around it. */
export function* sentencesOf(text: string): Generator<TextSpan> {
  let start = 0;
  for (const lineEnd of [...Array.from(text.matchAll(LINE_BREAK), ({ index }) => index), text.length]) {
    for (const end of endsWithin(text, start, lineEnd)) {
      const piece = text.slice(start, end);
      if (piece.trim()) yield [end - piece.trimStart().length, start + piece.trimEnd().length];
      start = end;
    }
  }
}
