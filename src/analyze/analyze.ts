// From documents to who beats whom: split sentences, pass over those that compare nothing, extract the others' relations, and
// give each an opinion with CORT.

import { BOOLEAN, check, checkOptions, FUNCTION, HOOKS, having, listOf, rule, TEXT } from '../arguments';
import { InputError } from '../errors';
import type { ClassifyPrediction, ClassifyRow } from '../tasks/classify';
import type { CortPrediction } from '../tasks/cort/model';
import type { CortRow, Opinion } from '../tasks/cort/rows';
import type { GcrePrediction } from '../tasks/gcre/model';
import type { GcreRow } from '../tasks/gcre/rows';
import type { TextSpan } from '../text/phrases';
import { plainOf } from '../text/plain';
import { extract, type Found, type Located, type Predicts, textOf } from './extract';
import { type Names, namer, type Pair } from './names';
import { passagesOf } from './passages';
import { type Calibration, scoreOf } from './score';

export interface Document {
  id: string | number;
  text: string;
  /** What it reviews. */
  product?: string;
}

/** `text` is `document.slice(start, end)`. */
export interface Span {
  text: string;
  start: number;
  end: number;
}

export interface Comparison {
  document: Document['id'];
  product?: string;
  sentence: string;
  /** Where the sentence starts in the document. */
  sentenceStart: number;
  targets: [Span | null, Span | null];
  /** Who the targets are. The thing under review is null if no product is given. */
  names: Pair;
  aspect: Span | null;
  /** What the sentence says of the first target. */
  opinion: Opinion;
  score: number;
}

export interface Analysts {
  gcre: Predicts<GcreRow, GcrePrediction>;
  cort: Predicts<CortRow, CortPrediction>;
  /** A classifier with the label `comparison`, which spares the extractor most sentences. */
  filter?: Predicts<ClassifyRow, ClassifyPrediction>;
  calibration?: Calibration;
  /** The least score of an answer. */
  threshold?: number;
}

export interface Tally {
  documents: number;
  sentences: number;
  comparisons: number;
  /** Sentences that were too long for the extractor, or had more relations than it may write. */
  incomplete: number;
}

export interface AnalyzeOptions {
  /** What is under review, in documents that do not say. */
  product?: string;
  names?: Names;
  /** Also gives the answers that name nothing to compare against. */
  all?: boolean;
  signal?: AbortSignal;
  /** Called after each batch, with the totals so far. */
  onProgress?: (tally: Tally) => void;
  /** Hears of each document with a sentence that counts as `incomplete`. */
  onIncomplete?: (document: Document['id']) => void;
}

const NAMES = listOf(
  rule('a string, or an array of strings', (entry) => [entry].flat().every((name) => typeof name === 'string')),
);
const OPTIONS = { product: TEXT, names: NAMES, all: BOOLEAN, onIncomplete: FUNCTION, ...HOOKS };

interface Place extends Located {
  document: Document;
  /** The filter's probability that it compares. */
  compares: number;
}

/** Enough to keep the extractor's batches full, if it gets them all or only what the filter lets through. */
const PASSAGES_PER_BATCH = { all: 128, filtered: 512 };
const FILTER_FLOOR = 0.03;
/** The classifier's prompt has room for only this much of an element. */
const LONGEST_ELEMENT = 120;

type Documents = string | Iterable<Document | string> | AsyncIterable<Document | string>;
const DOCUMENTS = rule('a string, or an iterable of strings or { id, text }', (value) =>
  [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(value)),
);

async function* batchesOf(documents: Documents, size: number, tally: Tally, usual?: string): AsyncGenerator<Place[]> {
  let batch: Place[] = [];
  for await (const given of typeof documents === 'string' ? [documents] : documents) {
    tally.documents++;
    const {
      id = tally.documents,
      text,
      product,
    }: Partial<Document> = typeof given === 'string' ? { text: given } : (given ?? {});
    if (typeof text !== 'string') throw new InputError(`Document ${id} has no text.`);
    check('analyze', `the product of document ${id}`, product ?? '', TEXT);
    const [document, plain] = [{ id, text, product: product?.trim() || usual }, plainOf(text)];
    for (const passage of passagesOf(plain.text)) {
      if (batch.push({ document, plain, compares: 1, ...passage }) < size) continue;
      yield batch;
      batch = [];
    }
  }
  yield batch;
}

async function filtered({ filter }: Analysts, places: Place[], { all, signal }: AnalyzeOptions): Promise<Place[]> {
  if (!filter) return places;
  const answers = await filter.predict(
    places.map((place) => ({ text: textOf(place) })),
    { signal },
  );
  // The filter knows only comparisons with something named.
  return places
    .map((place, i) => ({ ...place, compares: answers[i].probabilities?.comparison ?? 0 }))
    .filter(({ compares }) => all || compares >= FILTER_FLOOR);
}

function isOwn({ own: [from, to] }: Place, { elements }: Found): boolean {
  const start = Math.min(...elements.flatMap((span) => span?.[0] ?? []));
  return Boolean(elements[0] || elements[1]) && start >= from && start < to;
}

function spansOf({ document, plain, span }: Place, { elements }: Found) {
  const spanOf = (part: TextSpan): Span => {
    const [start, end] = plain.source(part);
    return { text: document.text.slice(start, end), start, end };
  };
  const [first, second, aspect] = elements.map((element) => element && spanOf(element));
  const { text: sentence, start: sentenceStart } = spanOf(span);
  return { sentence, sentenceStart, targets: [first, second] as Comparison['targets'], aspect };
}

export const textsOf = ({ targets }: Pick<Comparison, 'targets'>): Pair => [
  targets[0]?.text ?? null,
  targets[1]?.text ?? null,
];

async function* compare(analysts: Analysts, documents: Documents, options: AnalyzeOptions): AsyncGenerator<Comparison> {
  const { gcre, cort, filter, calibration, threshold: least = 0 } = analysts;
  const { all, signal, onProgress, onIncomplete } = options;
  const name = namer(options.names);
  const tally = { documents: 0, sentences: 0, comparisons: 0, incomplete: 0 };
  for await (const batch of batchesOf(
    documents,
    PASSAGES_PER_BATCH[filter ? 'filtered' : 'all'],
    tally,
    options.product,
  )) {
    signal?.throwIfAborted();
    const extractions = (await extract(gcre, await filtered(analysts, batch, options), signal)).flat();
    const scoreWith = (place: Place, { elements, score: targets }: Found, opinion: number) =>
      // The calibration is for answers with both sides.
      scoreOf({ filter: place.compares, targets, opinion }, elements[1] ? calibration : undefined);
    const found = extractions
      .flatMap(({ place, relations }) => relations.map((relation) => ({ place, relation })))
      .filter(({ place, relation }) => isOwn(place, relation) && (all || relation.elements[1]))
      // CORT is spared what would fall short however sure it was.
      .filter(({ place, relation }) => scoreWith(place, relation, 1) >= least);
    const rows = found.map(({ place, relation }) => {
      const [target1, target2, aspect] = relation.elements.map((span) =>
        span ? place.plain.text.slice(...span).slice(0, LONGEST_ELEMENT) : undefined,
      );
      return { sentence: textOf(place), target1, target2, aspect };
    });
    const opinions = await cort.predict(rows, { signal });
    for (const [i, { place, relation }] of found.entries()) {
      const score = scoreWith(place, relation, Number(opinions[i].score));
      if (score < least) continue;
      const [{ id, product }, { aspect, ...spans }] = [place.document, spansOf(place, relation)];
      const [names, opinion] = [name(textsOf(spans), product), opinions[i].label as Opinion];
      tally.comparisons++;
      yield {
        document: id,
        ...(product && { product: name([null, null], product)[0] as string }),
        ...spans,
        names,
        aspect,
        opinion,
        score,
      };
    }

    const incomplete = extractions.filter((extraction) => extraction.incomplete);
    for (const id of new Set(incomplete.map(({ place }) => place.document.id))) onIncomplete?.(id);
    tally.sentences += batch.length;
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
  checkOptions('analyze', options, OPTIONS);
  return compare(analysts, documents, options);
}
