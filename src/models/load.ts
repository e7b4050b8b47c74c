// A pretrained model on a device, ready to run, to train and to save.

import { BOOLEAN, COUNT, check, checkOptions, having, listOf, rule, TEXT } from '../arguments';
import type { Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import type { Folder, Store } from '../formats/files';
import { DEVICE, type Device, type Precision } from '../gpu/device';
import { Parameters } from '../nn/parameters';
import { RANDOM, Random } from '../nn/random';
import { IDS } from '../ops/embedding';
import { Tokenizer } from '../text/tokenizer';
import { assertSameBase, loraFor } from './adapter';
import { type Checkpoint, hasLanguageHead, loadWeights, openCheckpoint } from './checkpoint';
import { addClassifier, inheritedBy } from './classifier';
import { classifierConfig, LABELS, labelsOf } from './labels';
import type { Backbone, ForwardOptions, Head, Model, Tokens } from './model';
import { ADAPTER_CONFIG } from './peft';
import { saveModel } from './save';
import { type Prompt, type WriteOptions, write } from './writer';

export interface LoadOptions {
  precision?: Precision | 'auto';
  trainable?: boolean;
  /** Freezes the model, and trains LoRA matrices of this rank. `alpha` is by default twice that. */
  lora?: number | { rank: number; alpha?: number };
  /** Puts a classifier for these on the model. */
  labels?: readonly string[];
}

/** Each sequence is its ids, or `{ ids, types }` with segment ids. */
export type Batch = readonly (readonly number[] | Tokens)[];
export type RunOptions = Pick<ForwardOptions, 'random' | 'rows'>;

export interface LoadedModel {
  parameters: Parameters;
  tokenizer: Tokenizer;
  /** A classifier's, in the order of its logits. */
  labels?: readonly string[];
  /** The last hidden states, end to end as [tokens, hidden]. Inside `backward`, it has gradients. */
  forward(batch: Batch, options?: RunOptions): Tensor;
  /** A classifier's are [sequences, labels], and a language model's [tokens, vocabulary]. */
  logits(batch: Batch, options?: RunOptions): Tensor;
  /** What a decoder writes after each prompt. */
  generate(prompts: readonly Prompt[], options: WriteOptions): Promise<string[]>;
  /** Writes a folder that transformers loads or, under LoRA, an adapter that PEFT does. */
  save(store: Store): Promise<void>;
  dispose(): void;
}

const LORA = rule('a rank, or { rank, alpha }', (lora: { rank?: number }) => COUNT.holds((lora.rank ?? lora) as never));
const OPTIONS = { precision: TEXT, trainable: BOOLEAN, lora: LORA, labels: LABELS };
const SEQUENCES = listOf(
  rule('ids, or { ids, types }', (sequence: Tokens) => IDS.holds((sequence?.ids ?? sequence) as never)),
);

function sequencesOf(call: string, batch: Batch, options: RunOptions, maxLength: number): Tokens[] {
  check(call, 'the batch', batch, SEQUENCES);
  checkOptions(call, options, { random: RANDOM, rows: IDS });
  const withTypes = batch.some((sequence) => 'ids' in sequence && sequence.types);
  return batch.map((sequence, i) => {
    const { ids, types, positions }: Tokens = 'ids' in sequence ? sequence : { ids: sequence };
    if (ids.length < 1 || ids.length > maxLength)
      throw new InputError(`Sequence ${i} has ${ids.length} tokens, but must have 1 to ${maxLength}.`);
    const each = rule(
      `${ids.length} whole numbers`,
      (list: number[]) => IDS.holds(list as never) && list.length === ids.length,
    );
    if (withTypes) check(call, `the types of sequence ${i}`, types, each);
    if (positions) check(call, `the positions of sequence ${i}`, positions, each);
    return { ids: Array.from(ids), types: types && Array.from(types), positions: positions && Array.from(positions) };
  });
}

/** Declares the classifier that is asked for, or else whichever head the checkpoint has. `config` then names it. */
function declareHead(
  parameters: Parameters,
  checkpoint: Checkpoint,
  { backbone, addHead }: Model,
  asked?: readonly string[],
) {
  const { architecture } = checkpoint;
  const own = labelsOf(checkpoint.config);
  const labels = asked ?? own?.labels;
  if (labels) {
    const config = {
      ...classifierConfig(architecture, labels),
      ...(!asked && { problem_type: checkpoint.config.problem_type ?? null }),
    };
    return { labels, config, logits: addClassifier(parameters, architecture, backbone, labels.length) };
  }
  if (!hasLanguageHead(checkpoint)) return {};
  const head: Head = parameters.pretrained(addHead);
  const logits: Backbone = (batch, options) => head(backbone(batch, options));
  return { head, logits, config: { architectures: [architecture.classes.start + architecture.classes.withHead] } };
}

export async function loadModel(device: Device, folder: Folder, options: LoadOptions = {}): Promise<LoadedModel> {
  check('loadModel', 'the device', device, DEVICE);
  checkOptions('loadModel', options, OPTIONS);
  const { precision = 'auto', lora: asked, trainable = Boolean(asked) } = options;
  const checkpoint = await openCheckpoint(folder);
  const { architecture, tokenizerFolder } = checkpoint;
  const tokenizer = await Tokenizer.load(tokenizerFolder, architecture.vocabularySize, { config: checkpoint.config });
  const lora = asked ? loraFor(checkpoint, typeof asked === 'number' ? { rank: asked } : asked) : undefined;
  const parameters = new Parameters(device, { precision: device.resolve(precision), trainable, lora });
  const model = parameters.pretrained(() => architecture.build(parameters));
  const { backbone } = model;
  const backboneSlots = [...parameters.slots];
  const { labels, head, logits, config } = declareHead(parameters, checkpoint, model, options.labels);
  try {
    const inherited = labels ? inheritedBy(checkpoint, labels) : () => false;
    const stored = parameters.slots.filter((slot) => slot.pretrained || inherited(slot.name));
    await loadWeights(parameters, checkpoint, stored);
    // A run may have loaded another part of an encoder's head, or none.
    await assertSameBase(architecture.kind === 'encoder' ? { slots: backboneSlots } : parameters, checkpoint);
    if (stored.length < parameters.slots.length) parameters.initialize(new Random('loadModel'));
    // These are the model's now, and a later `initialize` must leave them alone.
    for (const slot of parameters.slots) slot.source = 'checkpoint';
  } catch (error) {
    parameters.dispose();
    throw error;
  }

  let batches = 0;
  const checked =
    (call: string, run: Backbone) =>
    (batch: Batch, given: RunOptions = {}) => {
      const sequences = sequencesOf(call, batch, given, architecture.maxLength);
      // Packing the weights for good pays only from the second batch on.
      if (!trainable && batches++) parameters.prepack();
      return run(sequences, given);
    };
  return {
    parameters,
    tokenizer,
    labels,
    forward: checked('forward', backbone),
    logits: checked('logits', (batch, given) => {
      if (!logits)
        throw new InputError(`${folder.name} has no head that gives logits. Give loadModel labels for a new one.`);
      if (labels && given?.rows)
        throw new InputError('logits: a classifier has a row for each sequence, and takes no rows.');
      return logits(batch, given);
    }),
    async generate(prompts, given) {
      if (architecture.kind === 'encoder') throw new InputError(`${folder.name} is an encoder, and cannot generate.`);
      if (!head)
        throw new InputError(
          `${folder.name} cannot generate. It has no language-model head or, in a family that ties it, a head that differs from the embeddings.`,
        );
      const rows = await write({ parameters, architecture, backbone, head }, tokenizer, checkpoint, prompts, given);
      return rows.map(({ text }) => text);
    },
    async save(store) {
      check('save', 'the folder', store, having('a store, as from diskStore', 'open', 'write'));
      for (const file of ['config.json', ADAPTER_CONFIG, 'run.json'])
        if (await store.open(file))
          throw new InputError(`${store.name} holds a model already. Save to another folder, or remove that one.`);
      await saveModel(store, { parameters, tokenizer, base: checkpoint, config });
    },
    dispose: () => parameters.dispose(),
  };
}
