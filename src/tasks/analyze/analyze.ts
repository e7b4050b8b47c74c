// From documents to who beats whom: split sentences, extract their relations with GCRE-GPT, and classify each with CORT.

import { InputError } from '../../errors';
import type { TextSpan } from '../../text/phrases';
import { sentencesOf } from '../../text/sentences';
import type { CortPrediction } from '../cort/model';
import type { CortRow, Opinion } from '../cort/rows';
import type { GcrePrediction } from '../gcre/model';
import type { GcreRow } from '../gcre/rows';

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
}

interface Sentence {
  document: Document['id'];
  sentence: string;
  sentenceStart: number;
}

/** Enough to keep the decoder's batches full. */
const SENTENCES_PER_BATCH = 128;
/** A longer element is the extractor running on, and the classifier's prompt would have no room for it. */
const LONGEST_ELEMENT = 120;

type Documents = string | Iterable<Document | string> | AsyncIterable<Document | string>;

async function* batchesOf(documents: Documents, tally: Tally): AsyncGenerator<Sentence[]> {
  let batch: Sentence[] = [];
  for await (const given of typeof documents === 'string' ? [documents] : documents) {
    tally.documents++;
    const { id, text } = typeof given === 'string' ? { id: tally.documents, text: given } : given;
    if (typeof text !== 'string') throw new InputError(`Document ${id ?? tally.documents} has no text.`);
    for (const [start, end] of sentencesOf(text)) {
      if (batch.push({ document: id, sentence: text.slice(start, end), sentenceStart: start }) < SENTENCES_PER_BATCH)
        continue;
      yield batch;
      batch = [];
    }
  }
  yield batch;
}

/** Yields comparisons in the documents' order. It reads only a batch ahead. A plain string is numbered, from 1. */
export async function* analyze(
  { gcre, cort }: Analysts,
  documents: Documents,
  { signal, onProgress }: AnalyzeOptions = {},
): AsyncGenerator<Comparison> {
  const tally = { documents: 0, sentences: 0, comparisons: 0, incomplete: 0 };
  for await (const batch of batchesOf(documents, tally)) {
    signal?.throwIfAborted();
    const extractions = await gcre.predict(batch, { signal });
    const found = batch.flatMap((place, i) => {
      const spanOf = (span: TextSpan | null) =>
        span && {
          text: place.sentence.slice(...span),
          start: place.sentenceStart + span[0],
          end: place.sentenceStart + span[1],
        };
      return extractions[i].relations
        .map(({ spans }) => ({
          ...place,
          targets: spans.targets.map(spanOf) as Comparison['targets'],
          aspect: spanOf(spans.aspect),
        }))
        .filter(
          ({ targets, aspect }) =>
            targets.some(Boolean) && [...targets, aspect].every((span) => !span || span.text.length <= LONGEST_ELEMENT),
        );
    });
    const rows = found.map(({ sentence, targets, aspect }) => ({
      sentence,
      target1: targets[0]?.text,
      target2: targets[1]?.text,
      aspect: aspect?.text,
    }));
    const opinions = await cort.predict(rows, { signal });
    yield* found.map((relation, i) => ({ ...relation, opinion: opinions[i].label, score: opinions[i].score }));

    tally.sentences += batch.length;
    tally.comparisons += found.length;
    tally.incomplete += extractions.filter(({ truncated, unfinished }) => truncated || unfinished).length;
    onProgress?.({ ...tally });
  }
}
