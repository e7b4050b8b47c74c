// What a task supplies to the training loop, and to evaluation and prediction.

import type { z } from 'zod';
import { having, rule } from '../arguments';
import type { Tensor } from '../autograd/tensor';
import type { ByteSource } from '../formats/files';
import type { Checkpoint } from '../models/checkpoint';
import type { Architecture } from '../models/model';
import type { Parameters } from '../nn/parameters';
import type { Random } from '../nn/random';
import type { Tokenizer } from '../text/tokenizer';
import type { TrainSettings } from './settings';

export interface Row {
  /** The file and line, for messages. */
  where?: string;
  /** In a table that is read without labels, its number from 1, and its cell in the column of ids. */
  row?: number;
  id?: string;
}

export const ROW = rule('an object', (row) => typeof row === 'object' && row !== null);
export const TASK = having('a task, such as cort', 'name', 'schema', 'defaults', 'build', 'score', 'selectBy');

export interface Data<R> {
  train: R[];
  valid: R[];
}

/** A row as the model takes it. It must survive JSON, which is how a resumed run recognises its data. */
export interface Example {
  tokens: number;
  /** How many terms of a batch's mean loss are this example's. */
  terms: number;
  truncated: boolean;
}

export type Scores = Record<string, unknown>;

export interface TaskModel<R extends Row, E extends Example, Prediction> {
  /** Changes the usual first values of the task's own weights. The pretrained ones are loaded by then. */
  initialize?(): void;
  /** Whether one of the task's own weights starts from the checkpoint's of that name. */
  inherits?(name: string): boolean;
  /** What changes in the saved config.json. */
  config?: Record<string, unknown>;
  /** Cuts a training row that is too long into several. */
  split?(row: R): R[];
  encode(row: R): E;
  /** The mean over the examples' terms. `random` turns dropout on. */
  loss(examples: E[], random?: Random): Tensor;
  predict(examples: E[], signal?: AbortSignal): Promise<Prediction[]>;
}

/** The settings that end in `Column`, which name the columns of the user's table. */
export type ColumnNames = Record<string, unknown>;

export interface ReadOptions {
  labelled: boolean;
  /** These columns must be there. */
  columns?: ColumnNames;
  /** The column of ids. By default `id`, if there is one. */
  id?: string;
  /** The names that a run was trained with, tried before the usual ones. */
  trainedColumns?: ColumnNames;
}

export interface Task<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
> {
  name: string;
  schema: z.ZodObject & z.ZodType<S>;
  /** The settings, besides those of the runtime, that may be changed after training. */
  adjustable?: string[];
  /** The recipe for this checkpoint, which may depend on the settings that the user has `given`, and on the rows. */
  defaults(checkpoint: Checkpoint, given: Partial<S>, rows: readonly R[]): Partial<S> & { epochs: number };
  read(source: ByteSource, options: ReadOptions): Promise<R[]>;
  /** Rows to train on besides these. */
  augment?(rows: R[], settings: S): R[];
  /** The form in which a row is trained on in one step. `rows` are all the training rows. */
  vary?(row: R, settings: S, random: Random, rows: readonly R[]): R;
  build(
    parameters: Parameters,
    architecture: Architecture,
    tokenizer: Tokenizer,
    settings: S,
    checkpoint: Checkpoint,
  ): TaskModel<R, E, Prediction>;
  /** Changes the model's answer where the row itself settles it. */
  review?(row: R, prediction: Prediction): Prediction;
  score(rows: R[], predictions: Prediction[]): Scores;
  /** The score by which the best model is chosen. */
  selectBy: string;
  lowerIsBetter?: boolean;
}
