// Finds the relations in a batch of passages.

import { sum } from '../numbers';
import { followsCue } from '../tasks/gcre/marks';
import type { GcrePrediction } from '../tasks/gcre/model';
import type { GcreRow } from '../tasks/gcre/rows';
import { overlap, type TextSpan } from '../text/phrases';
import type { Plain } from '../text/plain';
import { clausesOf, type Passage, statementsOf } from './passages';

export interface Predicts<Row, Prediction> {
  predict(rows: Row[], options: { signal?: AbortSignal }): Promise<Prediction[]>;
}

export interface Located extends Passage {
  plain: Plain;
}

export const textOf = ({ plain, clause }: Located): string => plain.text.slice(...clause);

export interface Found {
  /** Its targets and aspect, as spans of the plain text. */
  elements: (TextSpan | null)[];
  /** The extractor's probability of the targets, or 1 if it gives none. */
  score: number;
}

interface Extraction<Place> {
  place: Place;
  relations: Found[];
  incomplete: boolean;
}

const MODEL_NUMBER = /^ \p{L}{1,3}\d[\p{L}\d]{0,8}(?![\p{L}\d])/u;

/** The extractor often leaves a model number such as "i4" off the name before it. */
function withModelNumber(text: string, target: TextSpan, taken: TextSpan[]): TextSpan {
  const [start, end] = target;
  const length = MODEL_NUMBER.exec(text.slice(end, end + 16))?.[0].length;
  return length && !taken.some((span) => overlap(span, [end + 1, end + length])) ? [start, end + length] : target;
}

async function read<Place extends Located>(
  gcre: Predicts<GcreRow, GcrePrediction>,
  places: Place[],
  signal?: AbortSignal,
): Promise<Extraction<Place>[][]> {
  if (!places.length) return [];
  const predictions = await gcre.predict(
    places.map((place) => ({ sentence: textOf(place) })),
    { signal },
  );
  const whole = places.map((place, i) => {
    const { relations, truncated, unfinished } = predictions[i];
    const [offset] = place.clause;
    const moved = (span: TextSpan | null): TextSpan | null => span && [offset + span[0], offset + span[1]];
    const taken = relations.flatMap(({ spans }) => [...spans.targets, spans.aspect]).filter((span) => span !== null);
    const found = relations.map(({ spans: { targets: marked, aspect }, score }) => {
      const targets = marked.map((target) => target && withModelNumber(textOf(place), target, taken));
      // GCRE-GPT writes a lone target first, even if that is the thing compared against.
      const isAgainst = score === undefined && targets[0] && !targets[1] && followsCue(textOf(place), targets[0]);
      return { elements: [...(isAgainst ? targets.toReversed() : targets), aspect].map(moved), score: score ?? 1 };
    });
    return { place, relations: found, incomplete: truncated || unfinished };
  });
  const clauses = whole.map(({ place, relations }) => {
    const spans = relations.flatMap(({ elements }) => elements.filter((span) => span !== null));
    // Only a decoder stops at one comparison, and only an encoder's relations have scores.
    const parts = relations.some(({ score }) => score < 1) ? [] : clausesOf(place.plain.text, place.clause, spans);
    return parts.map((clause) => ({ ...place, clause }));
  });
  const again = await read(gcre, clauses.flat(), signal);
  return whole.map((extraction, i) => {
    const parts = again.splice(0, clauses[i].length).flat();
    const count = (extractions: Extraction<Place>[]) => sum(extractions.map(({ relations }) => relations.length));
    return count(parts) > count([extraction]) ? parts : [extraction];
  });
}

/** For each place, what was found in each of its parts. */
export async function extract<Place extends Located>(
  gcre: Predicts<GcreRow, GcrePrediction>,
  places: Place[],
  signal?: AbortSignal,
): Promise<Extraction<Place>[][]> {
  const parts = places.map((place) =>
    statementsOf(place.plain.text, place.clause).map((clause) => ({ ...place, clause })),
  );
  const found = await read(gcre, parts.flat(), signal);
  return parts.map(({ length }) => found.splice(0, length).flat());
}
