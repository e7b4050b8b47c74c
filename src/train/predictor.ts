// A task's model on the GPU: loading it, saving it, and running it over rows.

import { z } from 'zod';
import { InputError } from '../errors';
import { Fields, type Folder, type Store, validate } from '../formats/files';
import type { Device } from '../gpu/device';
import { type Adapter, loadAdapter, saveAdapter } from '../models/adapter';
import { type Checkpoint, loadWeights, saveCheckpoint } from '../models/checkpoint';
import { isAdapter, Parameters } from '../nn/parameters';
import { Random } from '../nn/random';
import { sum } from '../numbers';
import { splitByTokens } from '../text/batches';
import { Tokenizer } from '../text/tokenizer';
import { FORMAT, Format } from './record';
import type { Schedule } from './schedule';
import type { TrainSettings } from './settings';
import type { Example, Row, Scores, Task, TaskModel } from './task';

const Trained = z.object({ format: Format, task: z.string(), settings: Fields });

/** `record` is the entry `versus` of config.json or, under LoRA, of the adapter's metadata. */
export function trainedAs(folder: Folder, record: unknown): z.output<typeof Trained> {
  if (!record)
    throw new InputError(`${folder.name} is a pretrained model, not a run. Give the --out folder of versus train.`);
  return validate(Trained, record, folder.name);
}

export interface PredictOptions {
  signal?: AbortSignal;
  /** Called after each batch. */
  onProgress?: (progress: { rows: number }) => void;
}

export class Predictor<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
> {
  readonly model: TaskModel<R, E, Prediction>;
  private loaded = false;
  private batches = 0;

  /** Declares the weights, and leaves them to be filled. */
  static async declare<S extends TrainSettings, R extends Row, E extends Example, Prediction>(
    device: Device,
    task: Task<S, R, E, Prediction>,
    checkpoint: Checkpoint,
    settings: S,
    { trainable = false } = {},
  ): Promise<Predictor<S, R, E, Prediction>> {
    const tokenizer = await Tokenizer.load(checkpoint.folder, checkpoint.architecture.vocabularySize);
    const { layers } = checkpoint.architecture;
    const { lora: rank, loraAlpha, loraLayers = layers } = settings;
    const lora = rank ? { rank, alpha: loraAlpha ?? 2 * rank, firstBlock: layers - loraLayers } : undefined;
    return new Predictor(
      new Parameters(device, { precision: device.resolve(settings.precision), trainable, lora }),
      task,
      checkpoint,
      tokenizer,
      settings,
    );
  }

  private constructor(
    readonly parameters: Parameters,
    readonly task: Task<S, R, E, Prediction>,
    private readonly checkpoint: Checkpoint,
    private readonly tokenizer: Tokenizer,
    readonly settings: S,
  ) {
    this.model = task.build(parameters, checkpoint.architecture, tokenizer, settings);
  }

  /** Fills the weights for training. A `resumed` run has them already, but for those that LoRA never changes. */
  async initialize({ resumed = false } = {}): Promise<void> {
    const { parameters, settings } = this;
    const { slots } = parameters;
    if (!resumed) {
      const own = slots.filter((slot) => !slot.pretrained && !isAdapter(slot));
      parameters.initialize(new Random(settings.seed, 'weights'), own);
      parameters.initialize(new Random(settings.seed, 'adapters'), slots.filter(isAdapter));
    }
    const pretrained = slots.filter((slot) => (resumed ? slot.fromBase : slot.pretrained));
    await loadWeights(parameters, this.checkpoint, pretrained);
    if (resumed) return;
    this.model.initialize?.();
    parameters.changed();
  }

  /** With an adapter, the checkpoint is its base model. */
  async load(adapter?: Adapter): Promise<this> {
    const { parameters, checkpoint } = this;
    await loadWeights(
      parameters,
      checkpoint,
      parameters.slots.filter(({ fromBase }) => fromBase || !adapter),
    );
    if (adapter) {
      await loadAdapter(parameters, checkpoint, adapter);
      parameters.merge();
    }
    this.loaded = true;
    return this;
  }

  async save(store: Store): Promise<void> {
    const { parameters, checkpoint } = this;
    const versus = { format: FORMAT, task: this.task.name, settings: this.settings };
    if (parameters.lora)
      return saveAdapter(store, parameters, parameters.lora, checkpoint, { versus: JSON.stringify(versus) });
    for (const [file, text] of this.tokenizer.files) await store.write(file, text);
    await saveCheckpoint(store, parameters, checkpoint, { versus });
  }

  /** A training step's batch, and the random numbers that are left for its dropout. */
  examplesAt(schedule: Schedule<R>, step: number): { examples: E[]; random: Random } {
    const { task, model, settings } = this;
    const random = new Random(settings.seed, 'step', step);
    const examples = schedule
      .batch(step)
      .map((row) => model.encode(task.vary?.(row, settings, random, schedule.rows) ?? row));
    return { examples, random };
  }

  /** Yields predictions in the rows' order, a batch at a time. */
  async *stream(rows: Iterable<R>, { signal, onProgress }: PredictOptions = {}): AsyncGenerator<Prediction[]> {
    const { model } = this;
    const examples = (function* () {
      for (const row of rows) yield model.encode(row);
    })();
    let done = 0;
    for (const batch of splitByTokens(examples, ({ tokens }) => tokens, this.settings.maxTokens)) {
      signal?.throwIfAborted();
      // Packing the weights for good pays only from the second batch on.
      if (this.loaded && this.batches++) this.parameters.holdStill();
      const tokens = sum(batch.map((example) => example.tokens));
      const predictions = await this.parameters.device.step({ kind: 'predict', tokens }, () =>
        model.predict(batch, signal),
      );
      done += batch.length;
      onProgress?.({ rows: done });
      yield predictions;
    }
  }

  async predict(rows: Iterable<R>, options?: PredictOptions): Promise<Prediction[]> {
    const batches: Prediction[][] = [];
    for await (const batch of this.stream(rows, options)) batches.push(batch);
    return batches.flat();
  }

  async evaluate(rows: R[], options?: PredictOptions): Promise<Scores> {
    return this.task.score(rows, await this.predict(rows, options));
  }

  dispose(): void {
    this.parameters.dispose();
  }
}
