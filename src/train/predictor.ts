// A task's model on the GPU: loading it, saving it, and running it over rows.

import { z } from 'zod';
import { check, checkOptions, HOOKS, rule } from '../arguments';
import { Fields, parseJson, type Store, validate } from '../formats/files';
import type { Device } from '../gpu/device';
import { loadTrained, loraFor } from '../models/adapter';
import { type Checkpoint, loadWeights } from '../models/checkpoint';
import { saveModel } from '../models/save';
import { isLora, Parameters } from '../nn/parameters';
import { Random } from '../nn/random';
import { sum } from '../numbers';
import { splitByTokens } from '../text/batches';
import { TOKENIZER_RULES } from '../text/definition';
import { Tokenizer } from '../text/tokenizer';
import { FORMAT, Format, TokenizerRules } from './record';
import type { Schedule } from './schedule';
import type { TrainSettings } from './settings';
import { type Example, ROW, type Row, type Scores, type Task, type TaskModel } from './task';

const Trained = z.object({ format: Format, task: z.string(), settings: Fields, tokenizerRules: TokenizerRules });

/** The task that versus trained a checkpoint for, if it did. config.json has that or, under LoRA, the adapter's metadata. */
export function trainedAs({ folder, config, adapter }: Checkpoint): z.output<typeof Trained> | undefined {
  const { name = '', metadata } = adapter?.weights ?? {};
  // An adapter makes another model of its base, whatever that was trained for.
  const record = adapter ? metadata?.versus && parseJson(metadata.versus, z.unknown(), name) : config.versus;
  return record ? validate(Trained, record, folder.name) : undefined;
}

export interface PredictOptions {
  signal?: AbortSignal;
  /** Called after each batch. */
  onProgress?: (progress: { rows: number }) => void;
}

/** In tokens. */
const SMALL_BATCH = 256;

const ITERABLE = rule('an array, or any iterable', (rows) => Symbol.iterator in Object(rows));

export class Predictor<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
> {
  readonly model: TaskModel<R, E, Prediction>;
  private loaded = false;
  private smallBatches = 0;

  /** Declares the weights, and leaves them to be filled. */
  static async declare<S extends TrainSettings, R extends Row, E extends Example, Prediction>(
    device: Device,
    task: Task<S, R, E, Prediction>,
    checkpoint: Checkpoint,
    settings: S,
    { trainable = false, tokenizerRules = TOKENIZER_RULES } = {},
  ): Promise<Predictor<S, R, E, Prediction>> {
    const tokenizer = await Tokenizer.load(checkpoint.tokenizerFolder, checkpoint.architecture.vocabularySize, {
      config: checkpoint.config,
      rules: tokenizerRules,
    });
    const { lora: rank, loraAlpha: alpha, loraLayers: layers } = settings;
    const lora = rank && trainable ? loraFor(checkpoint, { rank, alpha, layers }) : undefined;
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
    this.model = task.build(parameters, checkpoint.architecture, tokenizer, settings, checkpoint);
  }

  /** Fills the weights for training. A `resumed` run has them already, but for those that LoRA never changes. */
  async initialize({ resumed = false } = {}): Promise<void> {
    const { parameters, settings } = this;
    const { slots } = parameters;
    if (!resumed) {
      const own = slots.filter((slot) => !slot.pretrained && !isLora(slot));
      parameters.initialize(new Random(settings.seed, 'weights'), own);
      parameters.initialize(new Random(settings.seed, 'adapters'), slots.filter(isLora));
    }
    const pretrained = slots.filter((slot) =>
      resumed ? slot.fromBase : slot.pretrained || this.model.inherits?.(slot.name),
    );
    await loadWeights(parameters, this.checkpoint, pretrained);
    if (resumed) return;
    this.model.initialize?.();
    parameters.changed();
  }

  /** Fills the weights of a trained run. */
  async load(): Promise<this> {
    await loadTrained(this.parameters, this.checkpoint);
    this.loaded = true;
    return this;
  }

  async save(store: Store): Promise<void> {
    const { parameters, checkpoint } = this;
    const versus = {
      format: FORMAT,
      task: this.task.name,
      settings: this.settings,
      tokenizerRules: this.tokenizer.rules,
    };
    await saveModel(store, {
      parameters,
      tokenizer: this.tokenizer,
      base: checkpoint,
      config: this.model.config,
      versus,
    });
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
  async *stream(rows: Iterable<R>, options: PredictOptions = {}): AsyncGenerator<Prediction[]> {
    check('predict', 'the rows', rows, ITERABLE);
    checkOptions('predict', options, HOOKS);
    const { signal, onProgress } = options;
    const { model, task } = this;
    const waiting: R[] = [];
    const examples = (function* () {
      for (const row of rows) {
        check('predict', 'a row', row, ROW);
        waiting.push(row);
        yield model.encode(row);
      }
    })();
    let done = 0;
    for (const batch of splitByTokens(examples, ({ tokens }) => tokens, this.settings.maxTokens)) {
      signal?.throwIfAborted();
      const tokens = sum(batch.map((example) => example.tokens));
      this.smallBatches = tokens < SMALL_BATCH ? this.smallBatches + 1 : 0;
      // Packing the weights for good doubles their memory on a CPU driver, and pays only where small batches keep coming.
      if (this.loaded && this.smallBatches > 2) this.parameters.prepack();
      const predictions = await this.parameters.device.step({ kind: 'predict', tokens }, () =>
        model.predict(batch, signal),
      );
      done += batch.length;
      onProgress?.({ rows: done });
      yield waiting.splice(0, batch.length).map((row, i) => task.review?.(row, predictions[i]) ?? predictions[i]);
    }
  }

  async predict(rows: Iterable<R>, options?: PredictOptions): Promise<Prediction[]> {
    return (await Array.fromAsync(this.stream(rows, options))).flat();
  }

  async evaluate(rows: R[], options?: PredictOptions): Promise<Scores> {
    return this.task.score(rows, await this.predict(rows, options));
  }

  dispose(): void {
    this.parameters.dispose();
  }
}
