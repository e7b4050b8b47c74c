// An encoder that marks spans and pairs them, in one pass. Each word gets a tag. The words of a thing that is compared against then
// point at the comparison's subject and at its aspect, or at the class token if that is not written.

import { scope } from '../../autograd/tape';
import { type Tensor, tensor } from '../../autograd/tensor';
import type { Architecture } from '../../models/model';
import { linear } from '../../nn/layers';
import type { Parameters } from '../../nn/parameters';
import type { Random } from '../../nn/random';
import { joined, offsetsOf, range, sum } from '../../numbers';
import { add, scale } from '../../ops/core/elementwise';
import { crossEntropy } from '../../ops/cross-entropy';
import { notFinite } from '../../ops/decoding';
import { selectRows } from '../../ops/embedding';
import { matmul } from '../../ops/matmul/matmul';
import { softmax } from '../../ops/softmax';
import { overlap, type TextSpan } from '../../text/phrases';
import type { Tokenizer } from '../../text/tokenizer';
import type { TaskModel } from '../../train/task';
import { type Extracted, extracted } from './format';
import { type Candidate, candidatesOf, locate, type Marked, type Marks, pointedAt, tagsOf, type Words } from './marks';
import type { GcreExample, GcrePrediction } from './model';
import { distinct, type GcreRow } from './rows';
import type { GcreSettings } from './settings';
import { TAGS } from './tags';
import { type Worded, wordEncoder } from './words';

export interface SpansExample extends Worded, Pick<GcreExample, 'sentence' | 'tokens' | 'terms'> {
  marked: Marked[];
}

const POINTED = ['first', 'aspect'] as const;
const POINTER_WIDTH = 64;
/** A pointer's logit falls by this much for each word of distance, which an encoder's own positions are slow to teach. */
const NEARNESS = 0.05;
/** A second subject or aspect counts if it has this share of the likeliest one's probability, as in "A and B beat C". */
const RUNNER_UP = 0.6;

/** A word, by its sentence's place in the batch. */
type Source = [example: number, word: number];

export function spansModel(
  parameters: Parameters,
  architecture: Architecture,
  tokenizer: Tokenizer,
  settings: GcreSettings,
): TaskModel<GcreRow, SpansExample, GcrePrediction> {
  const { device } = parameters;
  const { hiddenSize } = architecture;
  const read = wordEncoder(architecture, tokenizer, settings.method);
  const { backbone } = parameters.pretrained(() => architecture.build(parameters, settings));
  const tagger = linear(parameters, 'spans.tags', hiddenSize, TAGS);
  const pointers = POINTED.map((role) =>
    ['query', 'key'].map((side) => linear(parameters, `spans.${role}.${side}`, hiddenSize, POINTER_WIDTH)),
  );

  function encode({ sentence, relations = [] }: GcreRow): SpansExample {
    const worded = read(sentence);
    const marked = relations.map((relation) => locate(sentence, worded.words, relation));
    return { ...worded, sentence, marked, tokens: worded.ids.length, terms: 1 };
  }

  /** Each sentence has a row for its class token, and then one for each word. */
  const firstRowsOf = (examples: SpansExample[]) => offsetsOf(examples.map(({ words }) => 1 + words.length));

  function statesOf(examples: SpansExample[], random?: Random): Tensor {
    const offsets = offsetsOf(examples.map(({ tokens }) => tokens));
    const rows = examples.map(({ cls, starts, words }, i) =>
      [cls, ...starts.slice(0, words.length)].map((at) => offsets[i] + at),
    );
    return backbone(examples, { random, rows: joined(rows) });
  }

  /** For each of POINTED, every source's logits over the batch's rows, of which only its own sentence's are open. */
  function pointerLogits(states: Tensor, firstRows: number[], sources: Source[]): Tensor[] {
    const [rows] = states.shape;
    const prior = new Float32Array(sources.length * rows).fill(-1e30);
    for (const [i, [example, word]] of sources.entries())
      for (let row = firstRows[example]; row < firstRows[example + 1]; row++)
        prior[i * rows + row] =
          row === firstRows[example] ? 0 : -NEARNESS * Math.abs(row - firstRows[example] - 1 - word);
    const residual = tensor(device, prior, [sources.length, rows]);
    const from = selectRows(
      states,
      sources.map(([example, word]) => firstRows[example] + 1 + word),
    );
    return pointers.map(([query, key]) =>
      matmul(scale(query(from), 1 / 4), key(states), { form: 'nt', residual, dtype: 'f32' }),
    );
  }

  /** The mean over sentences. A sentence's is the sum over its words and pointers, divided by about how many of those there are. */
  function loss(examples: SpansExample[], random?: Random): Tensor {
    const [states, firstRows, weight] = [statesOf(examples, random), firstRowsOf(examples), 1 / (8 * examples.length)];
    const tags = joined(examples.map(({ words, marked }) => [0, ...tagsOf(words.length, marked)]));
    const tagging = crossEntropy(
      tagger(states, { dtype: 'f32' }),
      tags,
      tags.map(() => weight),
    );
    const links = examples.flatMap(({ marked }, example) =>
      marked.flatMap((relation) => {
        // A subject that is compared against nothing points in its place.
        const [start, end] = relation.second ?? relation.first ?? [0, 0];
        return range(end - start).map((i) => ({
          source: [example, start + i] as Source,
          relation,
          share: 1 / (end - start),
        }));
      }),
    );
    if (!links.length) return tagging;
    return pointerLogits(
      states,
      firstRows,
      links.map(({ source }) => source),
    )
      .map((logits, i) =>
        crossEntropy(
          logits,
          links.map(({ source: [example], relation }) => firstRows[example] + 1 + (relation[POINTED[i]]?.[0] ?? -1)),
          links.map(({ share }) => share * weight),
        ),
      )
      .reduce((total, part) => add(total, part), tagging);
  }

  /** `shares` has each pointer's probabilities. With no `second`, the candidate is the subject. */
  function relationsOf(
    { sentence, words }: SpansExample,
    marks: Marks,
    found: Candidate,
    isSecond: boolean,
    shares: Float32Array[],
  ) {
    const [subjects, aspects] = POINTED.map((role, i) => {
      const choices = pointedAt(marks, shares[i], role).filter(({ span }) => !span || !overlap(span, found.span));
      return choices.filter(
        ({ span, probability }, rank) =>
          !rank || (span && choices[0].span && probability >= RUNNER_UP * choices[0].probability),
      );
    });
    const inText = (span?: Words): TextSpan | null => (span ? [words[span[0]][0], words[span[1] - 1][1]] : null);
    const pairs = isSecond ? subjects.map(({ span }) => [span, found.span]) : [[found.span]];
    const score = found.probability * (isSecond ? sum(subjects.map(({ probability }) => probability)) : 1);
    return pairs.flatMap(([first, second]) =>
      aspects.map(
        ({ span }): Extracted => ({ ...extracted(sentence, inText(first), inText(second), inText(span)), score }),
      ),
    );
  }

  async function predict(examples: SpansExample[]): Promise<GcrePrediction[]> {
    const [states, firstRows] = [scope(device, () => statesOf(examples)), firstRowsOf(examples)];
    const probabilitiesOf = async (logits: () => Tensor[]) => {
      const values = await scope(device, () => Promise.all(logits().map((one) => softmax(one).read())));
      if (!values.every((list) => list.every(Number.isFinite))) throw notFinite();
      return values as Float32Array[];
    };
    try {
      const [tags] = await probabilitiesOf(() => [tagger(states, { dtype: 'f32' })]);
      const marks = examples.map(({ words }, i) =>
        words.map((_, word) => tags.subarray((firstRows[i] + 1 + word) * TAGS, (firstRows[i] + 2 + word) * TAGS)),
      );
      const found = marks.flatMap((own, example) => {
        const seconds = candidatesOf(own, 'second', settings.threshold);
        const candidates = seconds.length ? seconds : candidatesOf(own, 'first', Math.max(0.5, settings.threshold));
        return candidates.map((candidate) => ({ example, candidate, isSecond: seconds.length > 0 }));
      });
      const sources = found.map(({ example, candidate }): Source => [example, candidate.peak]);
      const pointed = found.length ? await probabilitiesOf(() => pointerLogits(states, firstRows, sources)) : [];
      const relations = examples.map((): Extracted[] => []);
      for (const [i, { example, candidate, isSecond }] of found.entries()) {
        const shares = pointed.map((all) =>
          all.subarray(i * states.shape[0]).subarray(firstRows[example], firstRows[example + 1]),
        );
        relations[example].push(...relationsOf(examples[example], marks[example], candidate, isSecond, shares));
      }
      return examples.map(({ truncated }, i) => ({
        relations: distinct(relations[i].filter(({ score = 0 }) => score >= settings.threshold)),
        truncated,
        unfinished: false,
      }));
    } finally {
      states.dispose();
    }
  }

  return { encode, loss, predict };
}
