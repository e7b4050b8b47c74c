// RNN-Capsule (Wang, Sun, Han, Liu and Zhu, 2018), in the general ops. A GRU reads the sentence, the targets and the aspect. Each
// opinion has a capsule, which attends over its states, says how likely the opinion is, and reconstructs the mean state.

import { scope } from '../../autograd/tape';
import { type Tensor, tensor } from '../../autograd/tensor';
import { type Checkpoint, finder } from '../../models/checkpoint';
import { linear } from '../../nn/layers';
import type { Random } from '../../nn/random';
import { range } from '../../numbers';
import { dropout } from '../../ops/combine';
import { add, exp, mul, relu, sigmoid, sub, tanh } from '../../ops/core/elementwise';
import { concat, reshape } from '../../ops/core/movement';
import { logSoftmax, mean, sum } from '../../ops/core/reductions';
import { argmax, readChoices } from '../../ops/decoding';
import { embedding } from '../../ops/embedding';
import { type CortRow, OPINIONS } from '../../tasks/cort/rows';
import { Tokenizer } from '../../text/tokenizer';
import { keepAround } from '../../text/truncate';
import { share } from '../../train/metrics';
import type { Example } from '../../train/task';
import { MODELS } from '../runs';
import type { Baseline, Learner } from './fit';

const HIDDEN = 128;
/** In tokens: of the sentence, and of each element. */
const LONGEST = { sentence: 48, element: 6 };
/** BERT's embeddings are far smaller than GloVe's. */
const EMBEDDING_SCALE = 10;
const DROPOUT = 0.3;

type Read = Example & { ids: number[]; label: number };

export const capsule: Baseline = {
  model: MODELS.bert,
  recipe: { epochs: 10, batchSize: 32, lr: 2e-3 },
  async build(parameters, rows, random, given): Promise<Learner<Read>> {
    const { device } = parameters;
    const checkpoint = given as Checkpoint;
    const { architecture, tokenizerFolder, config } = checkpoint;
    const { vocabularySize, hiddenSize, tied = [] } = architecture;
    const tokenizer = await Tokenizer.load(tokenizerFolder, vocabularySize, { config });
    const table = parameters.add('words', [vocabularySize, hiddenSize], 'embedding', { frozen: true });
    const gates = ['update', 'reset', 'candidate'].map((name) => ({
      input: linear(parameters, `${name}.input`, hiddenSize, HIDDEN),
      state: linear(parameters, `${name}.state`, HIDDEN, HIDDEN, { bias: false }),
    }));
    const attention = linear(parameters, 'attention', HIDDEN, OPINIONS.length, { bias: false });
    const weight = parameters.add('probability.weight', [OPINIONS.length, HIDDEN], 'matrix');
    const bias = parameters.add('probability.bias', [OPINIONS.length], 'bias');
    parameters.initialize(random, parameters.slots.slice(1));
    table.write((await finder(checkpoint)(tied[1] ?? '')?.read()) ?? []);

    // Unless a capsule is pulled up as much as down, it settles on the commoner answer before the encoder has learned anything.
    const shares = OPINIONS.map((opinion) => share(rows, (row: CortRow) => row.label === opinion));

    /** The rows of `x` are a step at a time, as are the result's. */
    function recur(x: Tensor, steps: number, batch: number): Tensor {
      const inputs = gates.map(({ input }) => input(x));
      const states = [x.like([batch, HIDDEN]).clear()];
      for (const step of range(steps)) {
        const h = states[step];
        const gate = (i: number, state: Tensor) =>
          gates[i].state(state, { residual: inputs[i].rows(step * batch, batch) });
        const candidate = tanh(gate(2, mul(sigmoid(gate(1, h)), h)));
        states.push(add(h, mul(sigmoid(gate(0, h)), sub(candidate, h))));
      }
      return concat(states.slice(1), 0);
    }

    /** Each capsule's probability, and how well its reconstruction agrees with the mean state. Both are [batch, opinions]. */
    function capsules(examples: Read[], draws?: Random) {
      const [steps, batch] = [Math.max(...examples.map(({ tokens }) => tokens)), examples.length];
      const ids = range(steps).flatMap((step) => examples.map((example) => example.ids[step] ?? null));
      const x = dropout(mul(embedding({ table, ids, sparse: true }), EMBEDDING_SCALE), draws?.dropout(DROPOUT));
      const flat = recur(x, steps, batch);
      const states = reshape(flat, [steps, batch, 1, HIDDEN]);
      const perToken = (value: (real: boolean, example: Read) => number) =>
        tensor(
          device,
          ids.map((id, i) => value(id !== null, examples[i % batch])),
          [steps, batch, 1, 1],
        );
      const scores = add(
        reshape(attention(flat), [steps, batch, -1, 1]),
        perToken((real) => (real ? 0 : -1e4)),
      );
      const vectors = sum(mul(exp(logSoftmax(scores, 0)), states), 0); // [batch, opinions, hidden]
      const meanState = sum(
        mul(
          states,
          perToken((real, { tokens }) => Number(real) / tokens),
        ),
        0,
      );
      const probabilities = sigmoid(add(sum(mul(dropout(vectors, draws?.dropout(DROPOUT)), weight), -1), bias));
      return { probabilities, agreements: mul(probabilities, sum(mul(vectors, meanState), -1)) };
    }

    return {
      encode({ sentence, target1, target2, aspect, label = 'same' }: CortRow) {
        const { ids: text, truncated } = keepAround(tokenizer, sentence, [target1, target2], LONGEST.sentence);
        const elements = [target1, target2, aspect].flatMap((element) =>
          tokenizer.encode(`; ${element ?? ''}`).slice(0, LONGEST.element),
        );
        const ids = [...text, ...elements];
        return { ids, label: OPINIONS.indexOf(label), tokens: ids.length, terms: 1, truncated };
      },
      loss(examples, draws) {
        const { probabilities, agreements } = capsules(examples, draws);
        // The true opinion's capsule must outweigh the others together, by 1.
        const signs = examples.flatMap(({ label }) =>
          shares.map((own, i) => (i === label ? -0.5 / own : 0.5 / (1 - own))),
        );
        const hinge = (values: Tensor) => mean(relu(add(sum(mul(values, tensor(device, signs, values.shape)), -1), 1)));
        return add(hinge(probabilities), hinge(agreements));
      },
      predict: async (examples) =>
        (await scope(device, () => readChoices(argmax(capsules(examples).probabilities)))).map((i) => ({
          label: OPINIONS[i],
        })),
    };
  },
};
