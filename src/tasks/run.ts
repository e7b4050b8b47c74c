// Opens a folder that `train` wrote, whichever task it holds.

import { z } from 'zod';
import { check, optional } from '../arguments';
import { InputError } from '../errors';
import { FOLDER, type Folder, validate } from '../formats/files';
import type { Device } from '../gpu/device';
import { type Checkpoint, openCheckpoint } from '../models/checkpoint';
import { labelsOf } from '../models/labels';
import { TOKENIZER_RULES } from '../text/definition';
import { Predictor, trainedAs } from '../train/predictor';
import { checkGiven, type Given, RuntimeSettings, type TrainSettings } from '../train/settings';
import { type Example, type Row, TASK, type Task } from '../train/task';
import { classify } from './classify';
import { cort } from './cort/task';
import { gcre } from './gcre/task';
import { lm } from './lm/task';

export const TASKS = { cort, gcre, classify, lm } as unknown as Record<string, Task>;

export interface Run<S extends TrainSettings, R extends Row, E extends Example, Prediction> {
  task: Task<S, R, E, Prediction>;
  /** Those that it was trained with. */
  settings: S;
  /** What may be given after training: the runtime's settings, column names, and the task's adjustable ones. */
  adjustable: z.ZodObject;
  /** Puts the model on a device. */
  load(device: Device, given?: Given): Promise<Predictor<S, R, E, Prediction>>;
}

/** A classifier from anywhere counts as a run of `classify`. */
function asClassifier(checkpoint: Checkpoint) {
  const own = labelsOf(checkpoint.config);
  if (!own)
    throw new InputError(
      `${checkpoint.folder.name} is a pretrained model, not a run or a classifier. Give the --out folder of versus train.`,
    );
  return {
    task: classify.name,
    settings: { ...classify.defaults(checkpoint, own, []), ...own },
    tokenizerRules: TOKENIZER_RULES,
  };
}

/**
 * Reads and checks a run without touching the GPU. With `expected`, a run of another task is an error. `openModel` finds the
 * base model of a LoRA run.
 */
export async function readRun<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
>(
  folder: Folder,
  openModel: (model: string) => Folder,
  expected?: Task<S, R, E, Prediction>,
): Promise<Run<S, R, E, Prediction>> {
  check('readRun', 'the folder', folder, FOLDER);
  check('readRun', 'the task', expected, optional(TASK));
  const checkpoint = await openCheckpoint({ ...folder, open: (file) => folder.open(file), openModel });
  const trained = trainedAs(checkpoint) ?? asClassifier(checkpoint);
  const task = expected ?? (TASKS[trained.task] as unknown as typeof expected);
  if (task?.name !== trained.task)
    throw new InputError(
      `${folder.name} holds a ${trained.task} model, not one for ${task?.name ?? Object.keys(TASKS).join(', ')}.`,
    );
  const settings = validate(task.schema, trained.settings, folder.name) as S;
  const columns = Object.keys(task.schema.shape).filter((key) => key.endsWith('Column'));
  const own = [...columns, ...(task.adjustable ?? [])].map((key) => [key, task.schema.shape[key]]);
  const adjustable = z.object({ ...RuntimeSettings.shape, ...Object.fromEntries(own) });
  const load = async (device: Device, given: Given = {}) => {
    // The run's own precision and bound suited the machine that trained it.
    const here = { ...settings, ...RuntimeSettings.parse({}), ...checkGiven(adjustable, given) };
    const predictor = await Predictor.declare(device, task, checkpoint, here, {
      tokenizerRules: trained.tokenizerRules,
    });
    return predictor.load().catch((error) => {
      predictor.dispose();
      throw error;
    });
  };
  return { task, settings, adjustable, load };
}
