import { Argument, Command, Option } from 'commander';
import { InputError } from '../errors';
import type { Device } from '../gpu/device';
import { openCheckpoint } from '../models/checkpoint';
import { openDataset } from '../node/datasets';
import { openFile } from '../node/disk';
import { modelFolder } from '../node/hub';
import { withRunFolder } from '../node/runs';
import { TASKS } from '../tasks/run';
import { readManifest } from '../train/record';
import { checkGiven, type Given } from '../train/settings';
import type { Task } from '../train/task';
import { readData, type TrainResult, train } from '../train/train';
import { formatTable, scoreEntries } from './format';
import {
  type RuntimeOptions,
  readingOf,
  setOption,
  type TableOptions,
  withRuntimeOptions,
  withTableOptions,
} from './options';
import { ProgressDisplay } from './progress';
import { note, PLAIN, untilSignalled } from './shell';

interface Inputs extends TableOptions {
  model?: string;
  data?: string;
  train?: string;
  valid?: string;
}

interface Options extends Inputs, RuntimeOptions {
  out: string;
  resume?: boolean;
  set?: Given;
}

async function openData(task: string, { data, train, valid, ...table }: Inputs) {
  if (data) return [await openDataset(data, 'train', { task, note }), await openDataset(data, 'valid', { task, note })];
  if (!train) throw new InputError('Name a data set with --data, or give your own table with --train.');
  return Promise.all([train, ...(valid ? [valid] : [])].map((file) => openFile(file, readingOf(table))));
}

/** Input is read and checked before the GPU starts. `after` runs on the same device. */
export function runTraining(
  task: Task,
  options: Options,
  after: (result: TrainResult, device: Device) => Promise<unknown>,
  shell = PLAIN,
) {
  const { model, data, train: trainFile, valid, encoding, sheet, out, resume = false, set } = options;
  const flags = Object.fromEntries(Object.entries(options).filter(([key]) => key in task.schema.shape));
  const settings = { ...checkGiven(task.schema, set ?? {}), ...checkGiven(task.schema, flags) };
  return withRunFolder(out, resume, async (store) => {
    const before = await readManifest(store);
    const named = JSON.parse(JSON.stringify({ model, data, train: trainFile, valid, encoding, sheet }));
    const inputs = data || trainFile ? { model: before?.inputs.model, ...named } : { ...before?.inputs, ...named };
    if (!inputs.model) throw new InputError('Name the pretrained model with --model: a hub id or a folder.');
    const [trainSource, validSource] = await openData(task.name, inputs);
    const rows = await readData(task, trainSource, validSource, { ...before?.settings, ...settings });
    const checkpoint = await openCheckpoint(modelFolder(inputs.model, note));

    await shell.withDevice(options, async (opened) => {
      const display = new ProgressDisplay(task.selectBy);
      const run = (signal: AbortSignal) =>
        train(opened, task, { checkpoint, data: rows, store, settings, inputs, signal, onProgress: display.show });
      await after(
        await untilSignalled(`train again with --out ${out} --resume`, run).finally(() => display.close()),
        opened,
      );
    });
  });
}

export const trainCommand = (shell = PLAIN) =>
  withRuntimeOptions(
    withTableOptions(new Command('train'))
      .description('fine-tune a pretrained model on a task')
      .addArgument(new Argument('<task>').choices(Object.keys(TASKS)))
      .option('--model <model>', 'a hub id, or a folder in Hugging Face layout')
      .addOption(
        new Option('--data <name>', 'camera, compsent-19, compsent-08, combined or sample').conflicts([
          'train',
          'valid',
        ]),
      )
      .option('--train <file>', 'your own CSV, TSV, JSON, xlsx or Parquet, or for lm plain text')
      .option('--valid <file>', 'by default, a tenth of the training texts')
      .requiredOption('--out <folder>', 'where the run is written')
      .option('--epochs <count>')
      .option('--lr <rate>', 'the peak learning rate')
      .option('--batch-size <rows>')
      .option('--seed <number>')
      .option('--max-steps <count>')
      .option('--schedule <name>', 'how the rate falls after its warm-up: linear, cosine or constant')
      .option('--validate-every <steps>', 'by default, after each epoch')
      .option('--patience <validations>', 'end the run after this many in a row with no better score')
      .option('--lora <rank>', 'train only adapters of this rank, and save them as PEFT does')
      .option('--resume', 'continue the run in --out, if there is one')
      .addOption(setOption('any other setting')),
  ).action((name: string, options: Options) =>
    runTraining(
      TASKS[name],
      options,
      async ({ best, scores, steps, stoppedEarly }) => {
        if (stoppedEarly) await shell.print(`Stopped early after step ${steps}, since validation no longer improved.`);
        await shell.print(
          `Saved the model of epoch ${best.epoch}, step ${best.step}, in ${options.out}. Its validation scores:`,
        );
        await shell.print(formatTable(scoreEntries(scores)));
      },
      shell,
    ),
  );
