// The text that GCRE-GPT generates, " t1 vs. t2 in aspect ; t1 vs. t2 in aspect", and the filter layer that reads it.
//
// Every element of the sentence has a space before it. The placeholder for a missing one has none, so it cannot be
// mistaken for words of the sentence, whatever they are.

import { findLoosely, findPhrase, type TextSpan } from '../../text/phrases';
import { distinct, type Relation } from './rows';

export const MARKS = { versus: ' vs.', within: ' in', next: ' ;', missing: '[]' };

export interface Extracted extends Relation {
  /** Where each element first occurs in the sentence. */
  spans: { targets: [TextSpan | null, TextSpan | null]; aspect: TextSpan | null };
  /** From the `spans` method, the probability of its two targets. */
  score?: number;
}

export function extracted(sentence: string, ...[first, second, aspect]: (TextSpan | null)[]): Extracted {
  const slice = (span: TextSpan | null) => span && sentence.slice(...span);
  return { targets: [slice(first), slice(second)], aspect: slice(aspect), spans: { targets: [first, second], aspect } };
}

/**
 * Each relation as the pieces of its text, to be tokenized one by one. Targets are in the sentence's order and spelling,
 * a missing one last, and relations are sorted by where their elements are.
 */
export function writeRelations(sentence: string, relations: Relation[]): string[][] {
  const place = (text: string | null) => {
    const span = text === null ? undefined : findLoosely(sentence, text);
    if (text === null) return { at: sentence.length + 1, piece: MARKS.missing };
    return { at: span?.[0] ?? sentence.length, piece: ` ${span ? sentence.slice(...span) : text}` };
  };
  return relations
    .map(({ targets, aspect }) => [...targets.map(place).sort((a, b) => a.at - b.at), place(aspect)])
    .sort((a, b) => a[0].at - b[0].at || a[1].at - b[1].at || a[2].at - b[2].at)
    .map(([first, second, aspect]) => [first.piece, MARKS.versus, second.piece, MARKS.within, aspect.piece]);
}

/** Each way to cut the text at the mark, as what comes before and after it. */
function* cuts(text: string, mark: string): Generator<[string, string]> {
  for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, at + 1))
    yield [text.slice(0, at), text.slice(at + mark.length)];
}

/** The reading of one relation whose elements all occur in the sentence. If there are several, its aspect is the shortest. */
function readRelation(
  sentence: string,
  text: string,
  locate: (piece: string) => TextSpan | null | undefined,
): Extracted | undefined {
  for (const [firstPiece, rest] of cuts(text, MARKS.versus)) {
    const first = locate(firstPiece);
    for (const pieces of first === undefined ? [] : [...cuts(rest, MARKS.within)].reverse()) {
      const [found, aspect] = pieces.map(locate);
      if (first === undefined || found === undefined || aspect === undefined || !(first || found)) continue;
      // Two targets with one name are two mentions of it, if there are two.
      const second =
        first && `${first}` === `${found}`
          ? (findPhrase(sentence, sentence.slice(...first), first[1]) ?? found)
          : found;
      return extracted(sentence, first, second, aspect);
    }
  }
  return undefined;
}

/**
 * The relations in the output whose elements all occur in the sentence, on word boundaries. An element may itself
 * contain any of the marks, so the reading that drops the least is taken. If the output never `ended`, its last
 * relation is incomplete, and is dropped.
 */
export function readRelations(sentence: string, output: string, ended = true): Extracted[] {
  const located = new Map<string, TextSpan | null | undefined>([[MARKS.missing, null]]);
  const locate = (piece: string) => {
    if (!located.has(piece))
      located.set(piece, /^ \S(.*\S)?$/s.test(piece) ? findPhrase(sentence, piece.slice(1)) : undefined);
    return located.get(piece);
  };
  const chunks = output.split(MARKS.next).slice(0, ended ? undefined : -1);
  // No relation spans more chunks than three copies of the sentence have.
  const longest = 3 * sentence.split(MARKS.next.trim()).length;
  const best: { dropped: number; relations: Extracted[] }[] = [];
  best[chunks.length] = { dropped: 0, relations: [] };
  for (let from = chunks.length - 1; from >= 0; from--) {
    best[from] = { ...best[from + 1], dropped: best[from + 1].dropped + 1 };
    for (let to = from + 1; to <= Math.min(chunks.length, from + longest); to++) {
      const relation =
        best[to].dropped < best[from].dropped &&
        readRelation(sentence, chunks.slice(from, to).join(MARKS.next), locate);
      if (relation) best[from] = { dropped: best[to].dropped, relations: [relation, ...best[to].relations] };
    }
  }
  return distinct(best[0].relations);
}

/** With no filter layer: a relation that is not all in the sentence is kept as it was written, with no spans. */
export function readUnfiltered(sentence: string, output: string, ended = true): Extracted[] {
  const relations = output
    .split(MARKS.next)
    .slice(0, ended ? undefined : -1)
    .flatMap((text) => {
      const found = readRelations(sentence, text);
      const [[first, rest] = ['', '']] = cuts(text, MARKS.versus);
      const others = [...cuts(rest, MARKS.within)].pop();
      if (found.length || !others) return found;
      const [a, b, aspect] = [first, ...others].map((piece) => (piece === MARKS.missing ? null : piece.trim()));
      return { ...extracted(sentence, null, null, null), targets: [a, b], aspect } satisfies Extracted;
    });
  return distinct(relations);
}
