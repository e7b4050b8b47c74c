// Constrained decoding: a token is allowed only if it continues a span of the sentence or the output's format. The same
// text can be either (" in" may be part of a target), so the automaton follows every reading at once.

import type { Constraint } from '../../models/constraint';
import { isBoundary } from '../../text/phrases';
import type { Tokenizer } from '../../text/tokenizer';
import type { MARKS } from './format';

/** A state lists the tokens that may come next, and where each leads. */
type State = () => [token: number, next: State][];

export type MarkIds = Record<keyof typeof MARKS, number[]>;

const either =
  (...states: State[]): State =>
  () =>
    states.flatMap((state) => state());

const literal = (ids: number[], next: State): State => ids.reduceRight((after: State, id) => () => [[id, after]], next);

function constraintAt(state: State): Constraint {
  const edges = state();
  return {
    allowed: [...new Set(edges.map(([token]) => token))],
    after: (id) => constraintAt(either(...new Set(edges.filter(([token]) => token === id).map(([, next]) => next)))),
  };
}

/** The sentence's bytes, and the byte offsets at which a span may start and end. */
function boundariesOf(sentence: string) {
  const encoder = new TextEncoder();
  const [starts, ends] = [[] as number[], new Set<number>()];
  let [index, offset] = [0, 0];
  for (const character of sentence) {
    const visible = character.trim() !== '';
    if (visible && isBoundary(sentence, index)) starts.push(offset);
    index += character.length;
    offset += encoder.encode(character).length;
    if (visible && isBoundary(sentence, index)) ends.add(offset);
  }
  return { bytes: encoder.encode(sentence), starts, ends };
}

/** `sentence` must not end in white space, where a span could go on but never end. */
export function relationGrammar(sentence: string, tokenizer: Tokenizer, marks: MarkIds, endId: number): Constraint {
  const { bytes, starts, ends } = boundariesOf(sentence);
  // An element's first token carries its space, whether or not the sentence has one there.
  const openings = starts.flatMap((start) =>
    tokenizer
      .prefixes(Uint8Array.of(0x20, ...bytes.subarray(start, start + 32)), 0)
      .map(({ id, end }) => ({ id, start, end: start + end - 1 })),
  );

  function span(next: State): State {
    const states = new Map<string, State>();
    const at = (offset: number, mayEnd: boolean): State => {
      const key = `${offset} ${mayEnd}`;
      const state: State =
        states.get(key) ??
        either(
          () => tokenizer.prefixes(bytes, offset).map(({ id, end }) => [id, at(end, ends.has(end))]),
          ...(mayEnd ? [next] : []),
        );
      states.set(key, state);
      return state;
    };
    return () => openings.map(({ id, start, end }) => [id, at(end, end > start && ends.has(end))]);
  }

  const optional = (next: State) => either(span(next), literal(marks.missing, next));
  const end = literal([endId], () => []);
  const aspect = literal(
    marks.within,
    optional(
      either(
        end,
        literal(marks.next, () => relation()),
      ),
    ),
  );
  // The first target is never the missing one.
  const relation = span(literal(marks.versus, optional(aspect)));

  return constraintAt(either(relation, end));
}
