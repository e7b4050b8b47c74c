// What `eval` and `predict` share: opening a run and a table before the GPU starts.

import type { Command } from 'commander';
import type { ByteSource } from '../formats/files';
import { openRun } from '../node/runs';
import type { Predictor } from '../train/predictor';
import { checkGiven, type Given } from '../train/settings';
import type { Row } from '../train/task';
import { type RuntimeOptions, setOption, type TableOptions, withRuntimeOptions, withTableOptions } from './options';
import { note, type Shell } from './shell';

export interface TrainedOptions extends RuntimeOptions, TableOptions {
  set?: Given;
  id?: string;
}

export const RUN = 'a folder that train wrote, a classifier on the hub, or cort or gcre for a shipped adapter';

export const withTrainedOptions = (command: Command): Command =>
  withRuntimeOptions(withTableOptions(command).addOption(setOption("a column's name, or how the run decodes")));

export function noteTruncated(count: number): void {
  if (count) note(`${count} rows were too long for the model, and were shortened.`);
}

export async function withRun(
  shell: Shell,
  folder: string,
  table: { open(task: string): Promise<ByteSource>; labelled: boolean },
  options: TrainedOptions,
  work: (predictor: Predictor, rows: Row[]) => Promise<unknown>,
): Promise<void> {
  const { task, settings, adjustable, load } = await openRun(folder, undefined, note);
  const { precision, maxTokens, id, set = {} } = options;
  const given = { ...checkGiven(adjustable, set), ...checkGiven(adjustable, { precision, maxTokens }) };
  const rows = await task.read(await table.open(task.name), {
    labelled: table.labelled,
    columns: given,
    id,
    trainedColumns: settings,
  });
  await shell.withDevice(options, async (device) => work(await load(device, given), rows));
}
