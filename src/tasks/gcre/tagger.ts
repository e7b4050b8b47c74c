// The paper's BERT and BERT-CRF baselines: an encoder tags each word by its first token, and the tagged phrases are paired.

import { scope } from '../../autograd/tape';
import type { Architecture } from '../../models/model';
import { linear } from '../../nn/layers';
import type { Parameters } from '../../nn/parameters';
import type { Random } from '../../nn/random';
import { joined, offsetsOf } from '../../numbers';
import { crfLoss, viterbi } from '../../ops/crf';
import { crossEntropy } from '../../ops/cross-entropy';
import { argmax, readChoices } from '../../ops/decoding';
import type { TextSpan } from '../../text/phrases';
import type { Tokenizer } from '../../text/tokenizer';
import type { TaskModel } from '../../train/task';
import type { GcreExample, GcrePrediction } from './model';
import type { GcreRow } from './rows';
import type { GcreSettings } from './settings';
import { pairTags, TAGS, tagWords } from './tags';
import { wordEncoder } from './words';

/** `output` is each word's tag. */
export interface TaggerExample extends GcreExample {
  types: readonly number[];
  words: TextSpan[];
  /** The position of each word's first token. */
  starts: number[];
}

export function taggerModel(
  parameters: Parameters,
  architecture: Architecture,
  tokenizer: Tokenizer,
  settings: GcreSettings,
): TaskModel<GcreRow, TaggerExample, GcrePrediction> {
  const read = wordEncoder(architecture, tokenizer, settings.method);
  const { backbone } = parameters.pretrained(() => architecture.build(parameters, { dropout: settings.dropout }));
  const classifier = linear(parameters, 'tagger.classifier', architecture.hiddenSize, TAGS);
  const transitions =
    settings.method === 'crf' ? parameters.add('tagger.transitions', [TAGS + 1, TAGS + 1], 'bias') : undefined;

  function encode({ sentence, relations }: GcreRow): TaggerExample {
    const { ids, types, words, starts: positions, truncated } = read(sentence);
    const output = relations ? (words.length ? tagWords(sentence, words, relations) : [0]) : [];
    return {
      sentence,
      input: ids,
      types,
      words,
      starts: positions,
      output,
      tokens: ids.length,
      terms: positions.length,
      truncated,
    };
  }

  function emit(examples: TaggerExample[], random?: Random) {
    const offsets = offsetsOf(examples.map(({ tokens }) => tokens));
    const rows = joined(examples.map(({ starts }, i) => starts.map((position) => offsets[i] + position)));
    const batch = examples.map(({ input, types }) => ({ ids: input, types }));
    return {
      emissions: classifier(backbone(batch, { random, rows }), { dtype: 'f32' }),
      lengths: examples.map(({ terms }) => terms),
    };
  }

  function loss(examples: TaggerExample[], random?: Random) {
    const { emissions, lengths } = emit(examples, random);
    const tags = joined(examples.map(({ output }) => output));
    return transitions ? crfLoss(emissions, transitions, lengths, tags) : crossEntropy(emissions, tags);
  }

  async function predict(examples: TaggerExample[]) {
    const [alone, tags = alone] = await scope(parameters.device, () => {
      const { emissions, lengths } = emit(examples);
      // Under a CRF, each word's own best tag only shows that its scores are finite.
      return Promise.all([
        readChoices(argmax(emissions)),
        transitions && readChoices(viterbi(emissions, transitions, lengths)),
      ]);
    });
    const offsets = offsetsOf(examples.map(({ terms }) => terms));
    return examples.map(({ sentence, words, truncated }, i) => ({
      relations: pairTags(sentence, words, tags.slice(offsets[i], offsets[i + 1])),
      truncated,
      unfinished: false,
    }));
  }

  return { encode, loss, predict };
}
