// Run folders. One process writes to a folder at a time, and nothing already there is overwritten.

import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BOOLEAN, check, FUNCTION, TEXT } from '../arguments';
import { InputError } from '../errors';
import type { Folder, Store } from '../formats/files';
import { type Run, readRun } from '../tasks/run';
import { finishedRun, MANIFEST, RESULT } from '../train/record';
import type { TrainSettings } from '../train/settings';
import type { Example, Row, Task } from '../train/task';
import { codeOf, diskStore, PARTIAL } from './disk';
import { modelFolder } from './hub';
import { lock } from './lock';
import type { Note } from './note';
import { packagePath } from './paths';

const LOCK = '.lock';

function assertUsable(folder: string, resume: boolean): void {
  const entries = readdirSync(folder).filter((entry) => !entry.startsWith('.') && !entry.endsWith(PARTIAL));
  if (entries.includes(RESULT)) throw finishedRun(folder);
  if (entries.includes(MANIFEST)) {
    if (!resume)
      throw new InputError(`${folder} holds an unfinished run. Continue it with --resume, or choose another --out.`);
  } else if (entries.length) throw new InputError(`${folder} is not empty, and holds no run. Choose another --out.`);
}

/** Lends the folder to `work`. If that leaves a new folder empty, as bad input does, the folder is removed again. */
export async function withRunFolder<Result>(
  folder: string,
  resume: boolean,
  work: (store: Store) => Promise<Result>,
): Promise<Result> {
  check('withRunFolder', 'the folder', folder, TEXT);
  check('withRunFolder', 'resume', resume, BOOLEAN);
  check('withRunFolder', 'the work', work, FUNCTION);
  const existed = existsSync(folder);
  try {
    mkdirSync(folder, { recursive: true });
    lock(join(folder, LOCK), folder);
  } catch (error) {
    throw codeOf(error) ? new InputError(`Cannot write a run to ${folder}: ${(error as Error).message}.`) : error;
  }
  try {
    assertUsable(folder, resume);
    for (const entry of readdirSync(folder)) if (/[.-][0-9a-f]{8}\.partial$/.test(entry)) rmSync(join(folder, entry));
    return await work(diskStore(folder));
  } finally {
    rmSync(join(folder, LOCK), { force: true });
    if (!existed && !readdirSync(folder).length) rmdirSync(folder);
  }
}

export const shippedRun = (task: string): string => packagePath('weights', task);

/** A folder, a shipped adapter or a hub id. */
export function runFolder(name: string, note?: Note): Folder {
  if (name === 'cort' || name === 'gcre') return modelFolder(existsSync(name) ? name : shippedRun(name), note);
  // A mistyped path is not for the hub to hear of.
  if (existsSync(name) || (/^\w[^/]*\/[^/]+$/.test(name) && !existsSync(dirname(name)))) return modelFolder(name, note);
  throw new InputError(
    `There is no folder ${name}. Give the --out folder of versus train, a hub id with its owner, or cort or gcre for a shipped adapter.`,
  );
}

/**
 * Opens a folder that `train` wrote or, if there is no folder of that name, the shipped `cort` or `gcre`, or a classifier on
 * the hub. With `expected`, a run of another task is an error.
 */
export async function openRun<
  S extends TrainSettings = TrainSettings,
  R extends Row = Row,
  E extends Example = Example,
  Prediction = object,
>(folder: Folder | string, expected?: Task<S, R, E, Prediction>, note?: Note): Promise<Run<S, R, E, Prediction>> {
  return readRun(
    typeof folder === 'string' ? runFolder(folder, note) : folder,
    (model) => modelFolder(model, note),
    expected,
  );
}

/** The folder if it holds a run, and otherwise the runs directly in it. */
export function runsIn(folder: string): Folder[] {
  const holdsRun = (path: string) => existsSync(join(path, MANIFEST));
  if (holdsRun(folder)) return [diskStore(folder)];
  const inner = statSync(folder, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(folder) : [];
  const runs = inner
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => join(folder, name))
    .filter(holdsRun);
  if (!runs.length)
    throw new InputError(`${folder} holds no run. Give the --out folder of versus train, or a folder of those.`);
  return runs.map(diskStore);
}
