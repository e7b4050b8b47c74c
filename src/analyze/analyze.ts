// From documents to who beats whom: split sentences, extract their relations with GCRE-GPT, and classify each with CORT.

import { check, checkOptions, FUNCTION, HOOKS, having, rule } from '../arguments';
import { InputError } from '../errors';
import { sum } from '../numbers';
import type { CortPrediction } from '../tasks/cort/model';
import type { CortRow, Opinion } from '../tasks/cort/rows';
import type { GcrePrediction } from '../tasks/gcre/model';
import type { GcreRow } from '../tasks/gcre/rows';
import type { TextSpan } from '../text/phrases';
import { type Plain, plainOf } from '../text/plain';
import { clausesOf, type Passage, passagesOf } from './passages';

export interface Document {
  id: string | number;
  text: string;
}

/** `text` is `document.slice(start, end)`. */
export interface Span {
  text: string;
  start: number;
  end: number;
}

export interface Comparison {
  document: Document['id'];
  sentence: string;
  /** Where the sentence starts in the document. */
  sentenceStart: number;
  targets: [Span | null, Span | null];
  aspect: Span | null;
  /** What the sentence says of the first target, and the classifier's probability of that. */
  opinion: Opinion;
  score: number;
}

interface Predicts<Row, Prediction> {
  predict(rows: Row[], options: { signal?: AbortSignal }): Promise<Prediction[]>;
}

export interface Analysts {
  gcre: Predicts<GcreRow, GcrePrediction>;
  cort: Predicts<CortRow, CortPrediction>;
}

export interface Tally {
  documents: number;
  sentences: number;
  comparisons: number;
  /** Sentences that were too long for the extractor, or had more relations than it may write. */
  incomplete: number;
}

export interface AnalyzeOptions {
  signal?: AbortSignal;
  /** Called after each batch, with the totals so far. */
  onProgress?: (tally: Tally) => void;
  /** Hears of each document with a sentence that counts as `incomplete`. */
  onIncomplete?: (document: Document['id']) => void;
}

interface Place extends Passage {
  document: Document;
  plain: Plain;
}

/** Enough to keep the decoder's batches full. */
const PASSAGES_PER_BATCH = 128;
/** The classifier's prompt has room for only this much of an element. */
const LONGEST_ELEMENT = 120;

type Documents = string | Iterable<Document | string> | AsyncIterable<Document | string>;
const DOCUMENTS = rule('a string, or an iterable of strings or { id, text }', (value) =>
  [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(value)),
);

async function* batchesOf(documents: Documents, tally: Tally): AsyncGenerator<Place[]> {
  let batch: Place[] = [];
  for await (const given of typeof documents === 'string' ? [documents] : documents) {
    tally.documents++;
    const { id = tally.documents, text } = typeof given === 'string' ? { text: given } : (given ?? {});
    if (typeof text !== 'string') throw new InputError(`Document ${id} has no text.`);
    const plain = plainOf(text);
    for (const passage of passagesOf(plain.text)) {
      if (batch.push({ document: { id, text }, plain, ...passage }) < PASSAGES_PER_BATCH) continue;
      yield batch;
      batch = [];
    }
  }
  yield batch;
}

const textOf = ({ plain, clause }: Place) => plain.text.slice(...clause);

/** A relation's targets and aspect, as spans of the plain text. */
type Elements = (TextSpan | null)[];

interface Extraction {
  place: Place;
  relations: Elements[];
  incomplete: boolean;
}

async function extract(gcre: Analysts['gcre'], places: Place[], signal?: AbortSignal): Promise<Extraction[][]> {
  if (!places.length) return [];
  const predictions = await gcre.predict(
    places.map((place) => ({ sentence: textOf(place) })),
    { signal },
  );
  const whole = places.map((place, i) => {
    const { relations, truncated, unfinished } = predictions[i];
    const [offset] = place.clause;
    const moved = (span: TextSpan | null): TextSpan | null => span && [offset + span[0], offset + span[1]];
    return {
      place,
      relations: relations.map(({ spans }) => [...spans.targets, spans.aspect].map(moved)),
      incomplete: truncated || unfinished,
    };
  });
  const clauses = whole.map(({ place, relations }) =>
    clausesOf(
      place.plain.text,
      place.clause,
      relations.flat().filter((span) => span !== null),
    ).map((clause) => ({ ...place, clause })),
  );
  const again = await extract(gcre, clauses.flat(), signal);
  return whole.map((extraction, i) => {
    const parts = again.splice(0, clauses[i].length).flat();
    const count = (extractions: Extraction[]) => sum(extractions.map(({ relations }) => relations.length));
    return count(parts) > count([extraction]) ? parts : [extraction];
  });
}

function isOwn({ own: [from, to] }: Place, elements: Elements): boolean {
  const start = Math.min(...elements.flatMap((span) => span?.[0] ?? []));
  return Boolean(elements[0] || elements[1]) && start >= from && start < to;
}

function comparisonOf(
  { document, plain, span }: Place,
  elements: Elements,
  { label, score }: CortPrediction,
): Comparison {
  const spanOf = (part: TextSpan): Span => {
    const [start, end] = plain.source(part);
    return { text: document.text.slice(start, end), start, end };
  };
  const [first, second, aspect] = elements.map((element) => element && spanOf(element));
  const { text: sentence, start: sentenceStart } = spanOf(span);
  return {
    document: document.id,
    sentence,
    sentenceStart,
    targets: [first, second],
    aspect,
    opinion: label as Opinion,
    score: Number(score),
  };
}

async function* compare(
  { gcre, cort }: Analysts,
  documents: Documents,
  { signal, onProgress, onIncomplete }: AnalyzeOptions,
) {
  const tally = { documents: 0, sentences: 0, comparisons: 0, incomplete: 0 };
  for await (const batch of batchesOf(documents, tally)) {
    signal?.throwIfAborted();
    const extractions = (await extract(gcre, batch, signal)).flat();
    const found = extractions.flatMap(({ place, relations }) =>
      relations.filter((elements) => isOwn(place, elements)).map((elements) => ({ place, elements })),
    );
    const rows = found.map(({ place, elements }) => {
      const [target1, target2, aspect] = elements.map((span) =>
        span ? place.plain.text.slice(...span).slice(0, LONGEST_ELEMENT) : undefined,
      );
      return { sentence: textOf(place), target1, target2, aspect };
    });
    const opinions = await cort.predict(rows, { signal });
    yield* found.map(({ place, elements }, i) => comparisonOf(place, elements, opinions[i]));

    const incomplete = extractions.filter((extraction) => extraction.incomplete);
    for (const id of new Set(incomplete.map(({ place }) => place.document.id))) onIncomplete?.(id);
    tally.sentences += batch.length;
    tally.comparisons += found.length;
    tally.incomplete += incomplete.length;
    onProgress?.({ ...tally });
  }
}

/** Yields comparisons in the documents' order. It reads only a batch ahead. A document with no id is numbered, from 1. */
export function analyze(
  analysts: Analysts,
  documents: Documents,
  options: AnalyzeOptions = {},
): AsyncGenerator<Comparison> {
  for (const task of ['gcre', 'cort'] as const)
    check('analyze', task, analysts?.[task], having('one of the loaded analysts', 'predict'));
  check('analyze', 'the documents', documents, DOCUMENTS);
  checkOptions('analyze', options, { ...HOOKS, onIncomplete: FUNCTION });
  return compare(analysts, documents, options);
}
