// What the extractor reads at a time: a sentence or, of one that runs on, a part.

import type { TextSpan } from '../text/phrases';
import { sentencesOf } from '../text/sentences';

export interface Passage {
  span: TextSpan;
  /** The part of it that the models read: all, or a clause. */
  clause: TextSpan;
  /** Passages of a long sentence overlap. Each answers for the comparisons that start in its own part. */
  own: TextSpan;
}

/** In characters. The extractor learned from sentences far shorter than this. */
const LONGEST = 600;
const MARGIN = LONGEST / 4;

/** The start of the word at `index`, or of the character if there is no space near. */
function wordStart(text: string, index: number): number {
  const near = text.slice(index - MARGIN / 3, index).lastIndexOf(' ');
  return near >= 0 ? index - MARGIN / 3 + near + 1 : index - Number(/[\udc00-\udfff]/.test(text[index]));
}

export function* passagesOf(text: string): Generator<Passage> {
  for (const [start, end] of sentencesOf(text)) {
    for (let from = start; from < end;) {
      const first = from === start ? start : wordStart(text, from - MARGIN);
      const last = end - first <= LONGEST ? end : wordStart(text, first + LONGEST);
      const to = last === end ? end : wordStart(text, last - MARGIN);
      const span: TextSpan = [first, first + text.slice(first, last).trimEnd().length];
      yield { span, clause: span, own: [from, to] };
      from = to;
    }
  }
}

const DETERMINER = '(?:the|an?|my|this|your)';
const FINITE_VERB = '(?:is|are|was|were|has|have|gets?)';
const CONNECTIVE =
  '(?:and|but|or|so|yet|as|if|that|which|who|what|when|while|whereas|because|since|(?:al)?though|than|in|on|at|for|with|of|to|by|from|i|you|we|it|they)';
const NAME_WORD = String.raw`(?: (?!(?:${CONNECTIVE}|${DETERMINER}|${FINITE_VERB}) )[\p{L}\p{N}'-]{1,40})`;
const CONJUNCTION = ',? (?:and|but|while|whereas|yet)';
/** The end of a comparison that one with its own subject follows: "than the Canon | Firefox is faster than". */
const SEAM = new RegExp(
  String.raw`(\bthan(?: ${DETERMINER})?${NAME_WORD}{1,4}?)(?:${CONJUNCTION})?` +
    String.raw`(?=(?: ${DETERMINER}${NAME_WORD}{1,3}|${NAME_WORD}) ${FINITE_VERB}(?: \p{L}{1,40}){1,5} than\b)`,
  'giu',
);

/** The comparisons of a clause that stand alone. Read together, their targets get paired across them. */
export function statementsOf(text: string, [start, end]: TextSpan): TextSpan[] {
  const statements: TextSpan[] = [];
  let from = start;
  for (const { 0: seam, 1: kept, index } of text.slice(start, end).matchAll(SEAM)) {
    statements.push([from, start + index + kept.length]);
    from = start + index + seam.length + 1;
  }
  return [...statements, [from, end]];
}

const CUE = /\bthan\b/i;
const VERB = new RegExp(String.raw`^ ${FINITE_VERB}\b`);
const SWALLOWED = /(?<= (?!(?:than|the|an?|my|this|that) )\S+) (?:the )?\S+$/i;
const JOINT = /^[\s,;:–—-]*(?:(?:and|but|while|whereas|yet|though|although)\b,?\s*)?/i;

/**
 * The extractor tends to stop at one comparison. If a "than" lies outside all that it `found`, the clause is cut in two there,
 * to be read again. Otherwise there are no parts.
 */
export function clausesOf(text: string, [start, end]: TextSpan, found: TextSpan[]): TextSpan[] {
  const edges = found.length
    ? [Math.max(...found.map((span) => span[1])), Math.min(...found.map((span) => span[0]))]
    : [];
  let cut = edges.find((edge) => CUE.test(text.slice(start, edge)) && CUE.test(text.slice(edge, end)));
  if (cut === undefined) return [];
  // With no stop between two clauses, the second one's subject is taken for the end of a name.
  if (VERB.test(text.slice(cut, end))) cut -= SWALLOWED.exec(text.slice(start, cut))?.[0].length ?? 0;
  return [
    [start, start + text.slice(start, cut).trimEnd().length],
    [cut + (JOINT.exec(text.slice(cut, end))?.[0].length ?? 0), end],
  ];
}
