// What sets runs apart, and how each has done so far.

import { z } from 'zod';
import { type Folder, readJson, required } from '../formats/files';
import { loadProgress, MANIFEST, Manifest, Position, RESULT, readLog } from './record';
import { bestOf, type Validation } from './selection';
import type { Given } from './settings';
import type { Task } from './task';

export interface Overview {
  run: string;
  state: 'finished' | 'stopped early' | 'unfinished';
  steps: number;
  seconds?: number;
  /** The score that chose the saved model, and that model's validation. */
  selectBy?: string;
  best?: Validation;
  /** Those in which the runs differ, with the task, the model and the data. */
  settings: Given;
}

const Result = Position.omit({ step: true }).extend({
  steps: z.int(),
  stoppedEarly: z.boolean().optional(),
  best: z.object({ step: z.int() }),
});

async function overviewOf(folder: Folder, tasks: Record<string, Task>): Promise<Overview> {
  const { task: name, inputs, settings } = await readJson(await required(folder, MANIFEST), Manifest);
  const task = Object.hasOwn(tasks, name) ? tasks[name] : undefined;
  // A setting that is newer than the run had its default then.
  const all = { task: name, ...inputs, ...(task?.schema.safeParse(settings).data ?? settings) };
  const common = { run: folder.name, selectBy: task?.selectBy, settings: all };
  const source = await folder.open(RESULT);
  if (source) {
    const { steps, seconds, stoppedEarly, validations, best } = await readJson(source, Result);
    const state = stoppedEarly ? 'stopped early' : 'finished';
    return { ...common, state, steps, seconds, best: validations.find(({ step }) => step === best.step) };
  }
  const { validations = [], seconds } = (await loadProgress(folder)) ?? {};
  const best = task && validations.length ? bestOf(validations, task) : undefined;
  return { ...common, state: 'unfinished', steps: (await readLog(folder)).length, seconds, best };
}

export async function compareRuns(folders: Folder[], tasks: Record<string, Task>): Promise<Overview[]> {
  const runs = await Promise.all(folders.map((folder) => overviewOf(folder, tasks)));
  const keys = [...new Set(runs.flatMap(({ settings }) => Object.keys(settings)))];
  const differing = keys.filter((key) => new Set(runs.map(({ settings }) => JSON.stringify(settings[key]))).size > 1);
  return runs.map((run) => ({
    ...run,
    settings: Object.fromEntries(differing.map((key) => [key, run.settings[key] ?? null])),
  }));
}
