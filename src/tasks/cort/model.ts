// CORT: one encoder and one classifier over two channels, and a comparative module that contrasts their [MASK] states.

import { scope } from '../../autograd/tape';
import type { Architecture } from '../../models/model';
import { linear } from '../../nn/layers';
import { type Parameters, sliceOf } from '../../nn/parameters';
import type { Random } from '../../nn/random';
import { offsetsOf } from '../../numbers';
import { add, dropout, reshape, scale } from '../../ops/combine';
import { crossEntropy } from '../../ops/cross-entropy';
import { selectRows } from '../../ops/embedding';
import { hingeCosine } from '../../ops/hinge-cosine';
import { softmax } from '../../ops/softmax';
import type { TaskModel } from '../../train/task';
import { type Decision, decide, flip } from './decide';
import type { Channel, CortExample } from './prompt';
import { type CortRow, OPINIONS, opposite } from './rows';
import type { CortSettings } from './settings';

export interface CortPrediction extends Decision {
  /** Whether the sentence was shortened to fit the model. */
  truncated: boolean;
}

export function cortModel(
  parameters: Parameters,
  architecture: Architecture,
  settings: CortSettings,
): Omit<TaskModel<CortRow, CortExample, CortPrediction>, 'encode'> {
  const { hiddenSize } = architecture;
  const { body } = architecture.build(parameters, settings);
  const pretrained = [...parameters.slots];
  const classifier = linear(parameters, 'cort.classifier', 2 * hiddenSize, OPINIONS.length);
  const comparator = linear(parameters, 'cort.comparator', hiddenSize, settings.projection);

  function initialize(random: Random) {
    const own = parameters.slots.slice(pretrained.length);
    parameters.initialize(random, own);
    sliceOf(own[own.length - 1]).write(Array(settings.projection).fill(settings.projectionBias));
    return pretrained;
  }

  function classify(channels: Channel[], random?: Random) {
    const offsets = offsetsOf(channels.map(({ ids }) => ids.length));
    const rows = channels.flatMap(({ cls, mask }, i) => [offsets[i] + cls, offsets[i] + mask]);
    const states = body(channels, { random, rows }); // [2 · channels, hidden]
    const joined = reshape(states, [channels.length, 2 * hiddenSize]); // [CLS] ⊕ [MASK]
    return { states, logits: classifier(dropout(joined, random?.dropout(settings.headDropout)), { dtype: 'f32' }) };
  }

  function loss(examples: CortExample[], random?: Random) {
    const opinions = examples.map(({ label }) => {
      if (!label) throw new RangeError('CORT needs a label on every row that it trains on');
      return label;
    });
    const channels = examples.flatMap(({ primary, mirror }) => [primary, mirror]);
    const { states, logits } = classify(channels, random);
    const labels = opinions
      .flatMap((opinion) => [opinion, opposite(opinion)])
      .map((opinion) => OPINIONS.indexOf(opinion));
    const weights = examples.flatMap(() => [settings.lambda / examples.length, settings.mu / examples.length]);
    const masks = selectRows(
      states,
      channels.map((_, i) => 2 * i + 1),
    );
    const contrast = hingeCosine(
      comparator(masks, { dtype: 'f32' }),
      opinions.map((opinion) => opinion === 'same'),
    );
    return add(crossEntropy(logits, labels, weights), scale(contrast, settings.xi));
  }

  async function predict(examples: CortExample[]) {
    // In sorted order, a row and its swap are the same computation, down to the last bit.
    const channels = examples.flatMap(({ primary, mirror, sorted }) =>
      sorted ? [primary, mirror] : [mirror, primary],
    );
    const values = await scope(parameters.device, () => softmax(classify(channels).logits).read());
    const channel = (index: number) =>
      Array.from(values.subarray(index * OPINIONS.length, (index + 1) * OPINIONS.length));
    return examples.map(({ sorted, truncated }, i) => {
      const decision = decide(channel(2 * i), channel(2 * i + 1));
      return { ...(sorted ? decision : flip(decision)), truncated };
    });
  }

  return { initialize, loss, predict };
}
