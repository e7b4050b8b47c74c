// Opens a folder that `train` wrote, whichever task it holds.

import { InputError } from '../errors';
import { type Folder, validate } from '../formats/files';
import type { Device } from '../gpu/device';
import { openCheckpoint } from '../models/checkpoint';
import { Tokenizer } from '../text/tokenizer';
import { Predictor, trainedAs } from '../train/predictor';
import { checkGiven, type Given, RuntimeSettings, type TrainSettings } from '../train/settings';
import type { Example, Row, Task } from '../train/task';
import { cort } from './cort/task';

export const TASKS = { cort } as unknown as Record<string, Task>;

export interface Run<S extends TrainSettings, R extends Row, E extends Example, Prediction> {
  task: Task<S, R, E, Prediction>;
  /** Those that it was trained with. */
  settings: S;
  /** Puts the model on a device. `runtime` may set `precision` and `maxTokens`. */
  load(device: Device, runtime?: Given): Promise<Predictor<S, R, E, Prediction>>;
}

/** Reads and checks a run without touching the GPU. With `expected`, a run of another task is an error. */
export async function openRun<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
>(folder: Folder, expected?: Task<S, R, E, Prediction>): Promise<Run<S, R, E, Prediction>> {
  const checkpoint = await openCheckpoint(folder);
  const trained = trainedAs(checkpoint);
  const task = expected ?? (TASKS[trained.task] as unknown as typeof expected);
  if (task?.name !== trained.task)
    throw new InputError(
      `${folder.name} holds a ${trained.task} model, not one for ${task?.name ?? Object.keys(TASKS).join(' or ')}.`,
    );
  const settings = validate(task.schema, trained.settings, `${folder.name}/config.json`) as S;
  const load = async (device: Device, runtime: Given = {}) => {
    const here = { ...settings, ...RuntimeSettings.parse(checkGiven(RuntimeSettings, runtime)) };
    return new Predictor(device, task, checkpoint, await Tokenizer.load(folder), here).load();
  };
  return { task, settings, load };
}
