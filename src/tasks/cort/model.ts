// CORT: one encoder and one classifier over two channels, and a comparative module that contrasts their [MASK] states.
// Its baselines and ablations are the same model with parts left out.

import { scope } from '../../autograd/tape';
import { type Tensor, tensor } from '../../autograd/tensor';
import type { Architecture, Backbone, ForwardOptions } from '../../models/model';
import { linear } from '../../nn/layers';
import { type Parameters, sliceOf } from '../../nn/parameters';
import type { Random } from '../../nn/random';
import { offsetsOf } from '../../numbers';
import { dropout } from '../../ops/combine';
import { add } from '../../ops/core/elementwise';
import { concat, reshape } from '../../ops/core/movement';
import { crossEntropy } from '../../ops/cross-entropy';
import { selectRows } from '../../ops/embedding';
import { hingeCosine } from '../../ops/hinge-cosine';
import { matmul } from '../../ops/matmul/matmul';
import { softmax } from '../../ops/softmax';
import type { TaskModel } from '../../train/task';
import { answerOf, type Decision, decide, flip } from './decide';
import type { Channel, CortExample } from './prompt';
import { type CortRow, OPINIONS, opposite } from './rows';
import { type CortSettings, designOf } from './settings';
import { verbalizer } from './verbalizer';

/** An empty sentence has no answer. */
type Answer = { [Key in keyof Decision]: Decision[Key] | null };

export interface CortPrediction extends Answer {
  /** Whether the row names no target, or one that is not in the sentence. The answer is then a guess. */
  targetMissing?: boolean;
  /** Whether the sentence was shortened to fit the model. */
  truncated: boolean;
}

/** `words` has the token ids of each label, which only the verbalizer needs. */
export function cortModel(
  parameters: Parameters,
  architecture: Architecture,
  settings: CortSettings,
  words: number[][] = [],
): Omit<TaskModel<CortRow, CortExample, CortPrediction>, 'encode'> & {
  backbone: Backbone;
  logits(channels: Channel[], options?: ForwardOptions): Tensor;
} {
  const { hiddenSize } = architecture;
  const { channels: width, features, contrasts } = designOf(settings);
  const pooled = settings.method === 'multi-stage';
  const inputs = (pooled ? 3 : features.length) * hiddenSize;
  const encoder = parameters.pretrained(() => architecture.build(parameters, settings));
  const { backbone } = encoder;
  const head = settings.head === 'verbalizer' ? verbalizer(parameters, encoder, words, features) : undefined;
  const classifier = linear(parameters, 'cort.classifier', inputs, OPINIONS.length);
  const comparator = contrasts && linear(parameters, 'cort.comparator', hiddenSize, settings.projection);

  function initialize() {
    for (const slot of parameters.slots) {
      if (slot.name === 'cort.classifier.weight') head?.initialize(sliceOf(slot));
      if (slot.name === 'cort.comparator.bias')
        sliceOf(slot).write(Array(settings.projection).fill(settings.projectionBias));
    }
  }

  /** The means of each channel's three elements. A missing one is zeros. */
  function elementStates(channels: Channel[], offsets: number[], random: ForwardOptions['random']) {
    const groups = channels.flatMap(({ elements = [] }, i) =>
      elements.map((positions) => positions.map((at) => offsets[i] + at)),
    );
    // Row 0 is there in case no element is.
    const rows = [0, ...groups.flat()];
    const starts = offsetsOf(groups.map(({ length }) => length));
    const shares = new Float32Array(groups.length * rows.length);
    for (const [i, { length }] of groups.entries())
      shares.subarray(i * rows.length + 1).fill(1 / length, starts[i], starts[i + 1]);
    return matmul(
      tensor(parameters.device, shares, [groups.length, rows.length]),
      backbone(channels, { random, rows }),
    );
  }

  function classify(channels: Channel[], options: ForwardOptions = {}) {
    const { random } = options;
    const offsets = offsetsOf(channels.map(({ ids }) => ids.length));
    const rows = channels.flatMap(({ cls, mask }, i) => [offsets[i] + cls, offsets[i] + mask]);
    const states = pooled ? elementStates(channels, offsets, random) : backbone(channels, { ...options, rows }); // [2 · channels, hidden]
    const only = (name: 'cls' | 'mask') =>
      selectRows(
        states,
        channels.map((_, i) => 2 * i + Number(name === 'mask')),
      );
    const featureOf = (name: 'cls' | 'mask') => (head && name === 'mask' ? head.transform(only(name)) : only(name));
    const read = pooled || (!head && features.length === 2) ? states : concat(features.map(featureOf), 1);
    const joined = reshape(read, [channels.length, inputs]); // [CLS] ⊕ [MASK]
    return { only, logits: classifier(dropout(joined, random?.dropout(settings.headDropout)), { dtype: 'f32' }) };
  }

  function loss(examples: CortExample[], random?: Random) {
    const opinions = examples.map(({ label }) => {
      if (!label) throw new RangeError('CORT needs a label on every row that it trains on');
      return label;
    });
    const { only, logits } = classify(
      examples.flatMap(({ primary, mirror }) => (mirror ? [primary, mirror] : primary)),
      { random },
    );
    const labels = opinions
      .flatMap((opinion) => [opinion, opposite(opinion)].slice(0, width))
      .map((opinion) => OPINIONS.indexOf(opinion));
    const weights = examples
      .flatMap(() => (width === 2 ? [settings.lambda, settings.mu] : 1))
      .map((weight) => weight / examples.length);
    if (!comparator) return crossEntropy(logits, labels, weights);
    const contrast = hingeCosine(
      comparator(only('mask'), { dtype: 'f32' }),
      opinions.map((opinion) => opinion === 'same'),
      settings.xi,
    );
    return add(crossEntropy(logits, labels, weights), contrast);
  }

  async function predict(examples: CortExample[]) {
    // In sorted order, a row and its swap are the same computation, down to the last bit.
    const channels = examples.flatMap(({ primary, mirror, sorted }) =>
      !mirror ? primary : sorted ? [primary, mirror] : [mirror, primary],
    );
    const values = await scope(parameters.device, () => softmax(classify(channels).logits).read());
    const channel = (index: number) =>
      Array.from(values.subarray(index * OPINIONS.length, (index + 1) * OPINIONS.length));
    return examples.map(({ mirror, sorted, truncated }, i) => {
      if (!mirror) return { ...answerOf(channel(i)), truncated };
      const decision = decide(channel(2 * i), channel(2 * i + 1));
      return { ...(sorted ? decision : flip(decision)), truncated };
    });
  }

  return { initialize, loss, predict, backbone, logits: (channels, options) => classify(channels, options).logits };
}
