// The feature CRF of both papers: a word's scores are the sum of its features' weights, and of its two neighbours'.

import { scope } from '../../autograd/tape';
import type { Tensor } from '../../autograd/tensor';
import { joined, offsetsOf } from '../../numbers';
import { reshape } from '../../ops/core/movement';
import { sum } from '../../ops/core/reductions';
import { crfLoss, viterbi } from '../../ops/crf';
import { embedding } from '../../ops/embedding';
import type { SentenceRow } from '../../tasks/columns';
import { type CortRow, OPINIONS } from '../../tasks/cort/rows';
import type { GcreRow } from '../../tasks/gcre/rows';
import { pairTags, TAGS, tagWords, wordsOf } from '../../tasks/gcre/tags';
import { findLoosely, overlap, type TextSpan } from '../../text/phrases';
import type { Example } from '../../train/task';
import type { Baseline, Learner } from './fit';

/** What a paper makes of the CRF. */
interface Tagging<R extends SentenceRow> {
  tags: number;
  /** A feature of each word that only this task has. */
  roles?(row: R, words: TextSpan[]): string[];
  gold(row: R, words: TextSpan[]): number[];
  answer(row: R, words: TextSpan[], tags: number[]): object;
}

interface Tagged<R> extends Example {
  row: R;
  words: TextSpan[];
  /** For each word, its features' rows in the table. One that training never saw has none. */
  features: (number | null)[][];
}

/** Positions from here on count as one. */
const LAST_POSITION = 30;

const shapeOf = (word: string) =>
  word
    .replace(/\p{Lu}+/gu, 'X')
    .replace(/\p{Ll}+/gu, 'x')
    .replace(/\p{N}+/gu, 'd');

async function partsOfSpeech(): Promise<(sentence: string, words: TextSpan[]) => string[]> {
  const { default: nlp } = await import('compromise/two');
  type Term = { tags: string[]; offset: { start: number; length: number } };
  return (sentence, words) => {
    const terms = nlp(sentence)
      .json({ offset: true })
      .flatMap((one: { terms: Term[] }) => one.terms) as Term[];
    return words.map(
      (word) =>
        terms
          .find(({ offset: { start, length } }) => overlap(word, [start, start + length]))
          ?.tags.slice(0, 2)
          .join() ?? '',
    );
  };
}

const featureCrf = <R extends SentenceRow>(tagging: Tagging<R>, recipe: Baseline['recipe']): Baseline => ({
  recipe,
  async build(parameters, rows): Promise<Learner<Tagged<R>>> {
    const tagsOf = await partsOfSpeech();
    function describe(row: R) {
      const { sentence } = row;
      const found = [...wordsOf(sentence)];
      const words: TextSpan[] = found.length ? found : [[0, 0]];
      const [parts, roles] = [tagsOf(sentence, words), tagging.roles?.(row, words) ?? []];
      const own = words.map((span, i) => {
        const word = sentence.slice(...span);
        return [word.toLowerCase(), Math.min(i, LAST_POSITION), shapeOf(word), parts[i], roles[i]];
      });
      const features = words.map((_, i) =>
        [-1, 0, 1].flatMap((step) => own[0].map((__, kind) => `${step} ${kind} ${own[i + step]?.[kind]}`)),
      );
      return { words, features };
    }
    const names = new Set(rows.flatMap((row) => describe(row as R).features.flat()));
    const numbers = new Map(names.values().map((name, number) => [name, number]));
    const table = parameters.add('features', [names.size, tagging.tags], 'embedding').clear();
    const transitions = parameters.add('transitions', [tagging.tags + 1, tagging.tags + 1], 'bias').clear();

    function emissionsOf(examples: Tagged<R>[]): Tensor {
      const words = examples.flatMap(({ features }) => features);
      return sum(reshape(embedding({ table, ids: joined(words), sparse: true }), [words.length, -1, tagging.tags]), 1);
    }
    const lengthsOf = (examples: Tagged<R>[]) => examples.map(({ tokens }) => tokens);
    return {
      encode(row) {
        const { words, features } = describe(row as R);
        const found = features.map((some) => some.map((name) => numbers.get(name) ?? null));
        return { row: row as R, words, features: found, tokens: words.length, terms: words.length, truncated: false };
      },
      loss: (examples) =>
        crfLoss(
          emissionsOf(examples),
          transitions,
          lengthsOf(examples),
          examples.flatMap(({ row, words }) => tagging.gold(row, words)),
        ),
      async predict(examples) {
        const tags = Array.from(
          await scope(parameters.device, () => viterbi(emissionsOf(examples), transitions, lengthsOf(examples)).read()),
        );
        const starts = offsetsOf(lengthsOf(examples));
        return examples.map(({ row, words }, i) => tagging.answer(row, words, tags.slice(starts[i], starts[i + 1])));
      },
    };
  },
});

/** Every word is tagged with the opinion, and the majority decides. */
export const opinionCrf = featureCrf<CortRow>(
  {
    tags: OPINIONS.length,
    roles({ sentence, target1, target2, aspect }, words) {
      const spans = [target1, target2, aspect].map((phrase) => (phrase ? findLoosely(sentence, phrase) : undefined));
      return words.map((word) => String(spans.findIndex((span) => span && overlap(span, word))));
    },
    gold: ({ label = 'same' }, words) => words.map(() => OPINIONS.indexOf(label)),
    answer(_, __, tags) {
      const votes = OPINIONS.map((___, opinion) => tags.filter((tag) => tag === opinion).length);
      return { label: OPINIONS[votes.indexOf(Math.max(...votes))] };
    },
  },
  { epochs: 25, batchSize: 32, lr: 0.15 },
);

export const relationCrf = featureCrf<GcreRow>(
  {
    tags: TAGS,
    gold: ({ sentence, relations = [] }, words) => tagWords(sentence, words, relations),
    answer: ({ sentence }, words, tags) => ({ relations: pairTags(sentence, words, tags) }),
  },
  { epochs: 10, batchSize: 32, lr: 0.03 },
);
