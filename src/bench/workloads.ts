// Whole models at full size with seeded weights, so that timing them needs no download.

import { noGrad } from '../autograd/tape';
import { InputError } from '../errors';
import { architectureOf } from '../models/checkpoint';
import { addClassifier } from '../models/classifier';
import { generate } from '../models/decoding';
import { languageLoss } from '../models/loss';
import type { Architecture, Head } from '../models/model';
import { AdamW } from '../nn/adamw';
import { Parameters } from '../nn/parameters';
import { Random } from '../nn/random';
import { range, sum } from '../numbers';
import { crossEntropy } from '../ops/cross-entropy';
import { cortModel } from '../tasks/cort/model';
import type { CortExample } from '../tasks/cort/prompt';
import { OPINIONS } from '../tasks/cort/rows';
import { CortSettings } from '../tasks/cort/settings';
import { DEFAULT_MAX_TOKENS } from '../train/settings';
import { takeStep } from '../train/step';
import type { Context } from './benchmark';

/** A typical batch of CompSent-19 in RoBERTa's tokens: the mean length of the shortest of 16 rows, the next, and so on. */
export const COMPSENT_LENGTHS = [20, 22, 24, 25, 27, 28, 29, 31, 32, 34, 36, 39, 42, 46, 52, 65];

export const robertaConfig = (layers = 12) => ({
  model_type: 'roberta',
  vocab_size: 50_265,
  hidden_size: 768,
  num_hidden_layers: layers,
  num_attention_heads: 12,
  intermediate_size: 3072,
  max_position_embeddings: 514,
  type_vocab_size: 1,
  layer_norm_eps: 1e-5,
});

const gpt2Config = (layers = 12) => ({ model_type: 'gpt2', n_layer: layers });

/** distilbert-base-uncased, xlm-roberta-base and SmolLM2-135M. */
export const OTHER_CONFIGS = {
  distilbert: (layers = 6) => ({ model_type: 'distilbert', n_layers: layers }),
  'xlm-roberta': (layers = 12) => ({ ...robertaConfig(layers), model_type: 'xlm-roberta', vocab_size: 250_002 }),
  llama: (layers = 30) => ({
    model_type: 'llama',
    vocab_size: 49_152,
    hidden_size: 576,
    intermediate_size: 1536,
    num_hidden_layers: layers,
    num_attention_heads: 9,
    num_key_value_heads: 3,
    rms_norm_eps: 1e-5,
    tie_word_embeddings: true,
  }),
};
export type Family = keyof typeof OTHER_CONFIGS;

export const NEW_TOKENS = 32;
const LR = 1e-5;

export interface Workload<Output> {
  config: Record<string, unknown>;
  parameters: Parameters;
  /** The ids of each sequence. */
  batch: number[][];
  /** How many tokens a run reads or, if it decodes, writes. */
  tokens: number;
  /** Resolves once the GPU has finished. */
  run(): Promise<Output>;
  dispose(): void;
}

/** `build` declares the weights, and returns the rest of the workload. */
function workload<Built extends Pick<Workload<unknown>, 'run'>>(
  { device, precision, vocabulary }: Context,
  config: Record<string, unknown>,
  lengths: readonly number[],
  trainable: boolean,
  build: (parameters: Parameters, architecture: Architecture, batch: number[][], optimizer: () => AdamW) => Built,
) {
  const cut = vocabulary && Number(config.vocab_size) > vocabulary && { vocab_size: vocabulary };
  const architecture = architectureOf({ ...config, ...cut }, 'A benchmark');
  if (lengths.some((length) => length < 2 || length > architecture.maxLength))
    throw new InputError(`A sequence of this model must have 2 to ${architecture.maxLength} tokens.`);
  const random = new Random('workload');
  // The first ids are special.
  const batch = lengths.map((length) => range(length).map(() => 4 + random.below(architecture.vocabularySize - 4)));
  const parameters = new Parameters(device, { precision, trainable });
  const built = build(parameters, architecture, batch, () => optimizer as AdamW);
  parameters.initialize(random);
  const optimizer = trainable ? new AdamW(parameters) : undefined;
  const dispose = () => {
    optimizer?.dispose();
    parameters.dispose();
  };
  return { config, parameters, batch, tokens: sum(lengths), dispose, ...built };
}

/** CORT's training step on RoBERTa-base, with dropout. Each length is a row's, and so that of two channels. */
export function cortStep(context: Context, lengths: readonly number[]) {
  const settings = CortSettings.parse({ lr: LR });
  const channels = lengths.flatMap((length) => [length, length]);
  return workload(
    context,
    robertaConfig(context.layers),
    channels,
    true,
    (parameters, architecture, batch, optimizer) => {
      const model = cortModel(parameters, architecture, settings);
      const examples = lengths.map((length, i): CortExample => {
        const [primary, mirror] = [batch[2 * i], batch[2 * i + 1]].map((ids) => ({ ids, cls: 0, mask: length - 1 }));
        return {
          primary,
          mirror,
          sorted: true,
          label: OPINIONS[i % 3],
          tokens: 2 * length,
          terms: 1,
          truncated: false,
        };
      });
      const random = new Random('dropout');
      return {
        labels: lengths.map((_, i) => i % 3),
        /** Without dropout, so that another engine can be compared. */
        loss: async () => (await noGrad(context.device, () => model.loss(examples).read()))[0],
        run: () => takeStep(optimizer(), examples, (part) => model.loss(part, random), LR, settings.maxTokens),
      };
    },
  );
}

/** GCRE-GPT's training step on GPT-2: the word table is frozen, and the last quarter of each sequence carries a loss. */
export function gcreStep(context: Context, lengths: readonly number[]) {
  return workload(context, gpt2Config(context.layers), lengths, true, (parameters, architecture, batch, optimizer) => {
    const { backbone, addHead } = architecture.build(parameters, { dropout: 0, freezeWords: true });
    const head = addHead();
    const examples = batch.map((ids) => {
      const terms = Math.ceil(ids.length / 4);
      const labels = ids.map((_, i) => (i < ids.length - terms ? undefined : ids[i - 1]));
      return { ids, labels, tokens: ids.length, terms, truncated: false };
    });
    return {
      run: () => takeStep(optimizer(), examples, (part) => languageLoss(backbone, head, part), LR, DEFAULT_MAX_TOKENS),
    };
  });
}

/** A step of `train classify` on an encoder, with three labels, or of `train lm` on a decoder. */
export function familyStep(family: Family, context: Context, lengths: readonly number[]) {
  const config = OTHER_CONFIGS[family](context.layers);
  return workload(context, config, lengths, true, (parameters, architecture, batch, optimizer) => {
    const { backbone, addHead } = architecture.build(parameters);
    const head = architecture.kind === 'decoder' ? addHead() : undefined;
    const classifier = head ? undefined : addClassifier(parameters, architecture, backbone, 3);
    const examples = batch.map((ids, i) => {
      const labels = ids.map((_, at) => ids[at + 1]);
      return { ids, labels, label: i % 3, tokens: ids.length, terms: head ? ids.length - 1 : 1, truncated: false };
    });
    const lossOf = (part: typeof examples, random?: Random) =>
      classifier
        ? crossEntropy(
            classifier(part, { random }),
            part.map(({ label }) => label),
          )
        : languageLoss(backbone, head as Head, part, random);
    const random = new Random('dropout');
    return {
      labels: examples.map(({ label }) => label),
      /** Without dropout, so that another engine can be compared. */
      loss: async () => (await noGrad(context.device, () => lossOf(examples).read()))[0],
      run: () => takeStep(optimizer(), examples, (part) => lossOf(part, random), LR, DEFAULT_MAX_TOKENS),
    };
  });
}

/** RoBERTa-base's last hidden state for every token, read back. */
export function inference(context: Context, lengths: readonly number[]) {
  return workload(context, robertaConfig(context.layers), lengths, false, (parameters, architecture, batch) => {
    const { backbone } = architecture.build(parameters);
    const run = () => {
      parameters.prepack();
      return noGrad(context.device, () => backbone(batch.map((ids) => ({ ids }))).read());
    };
    return { run };
  });
}

/** Greedy decoding, by default GPT-2's, of NEW_TOKENS for each prompt, reading the prompts included. */
export function decoding(context: Context, lengths: readonly number[], family?: Family) {
  const config = (family ? OTHER_CONFIGS[family] : gpt2Config)(context.layers);
  return workload(context, config, lengths, false, (parameters, architecture, batch) => {
    const { backbone, addHead } = architecture.build(parameters);
    const decoder = { parameters, architecture, backbone, head: addHead() };
    const run = async () => (await generate(decoder, batch, { maxNewTokens: NEW_TOKENS })).map(({ ids }) => ids);
    return { tokens: sum(lengths.map((length) => Math.min(NEW_TOKENS, architecture.maxLength - length))), run };
  });
}
