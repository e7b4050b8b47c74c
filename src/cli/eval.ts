import { Command, Option } from 'commander';
import { InputError } from '../errors';
import { openDataset } from '../node/datasets';
import { openFile } from '../node/disk';
import { type CortRow, swapped } from '../tasks/cort/rows';
import { formatTable, scoreEntries } from './format';
import { readingOf } from './options';
import { note, PLAIN } from './shell';
import { noteTruncated, RUN, type TrainedOptions, withRun, withTrainedOptions } from './trained';

interface Options extends TrainedOptions {
  data?: string;
  test?: string;
  swap?: boolean;
  json?: boolean;
}

function openTest(task: string, { data, test, swap, ...table }: Options) {
  if (swap && task !== 'cort') throw new InputError(`--swap is for cort, not ${task}.`);
  if (data) return openDataset(data, 'test', { task, note });
  if (!test) throw new InputError('Name a data set with --data, or give your own table with --test.');
  return openFile(test, readingOf(table));
}

export const evalCommand = (shell = PLAIN) =>
  withTrainedOptions(
    new Command('eval')
      .description('score a run on labelled rows')
      .argument('<run>', RUN)
      .addOption(new Option('--data <name>', "a data set's test split").conflicts('test'))
      .option('--test <file>', 'your own CSV, TSV, JSON, xlsx or Parquet')
      .option('--swap', "swap each row's targets, and flip its label")
      .option('--json', 'print JSON'),
  ).action((run: string, options: Options) =>
    withRun(
      shell,
      run,
      { open: (task) => openTest(task, options), labelled: true },
      options,
      async (predictor, rows) => {
        const scores = await predictor.evaluate(options.swap ? (rows as CortRow[]).map(swapped) : rows);
        noteTruncated(Number(scores.truncated));
        await shell.print(options.json ? JSON.stringify(scores, null, 2) : formatTable(scoreEntries(scores)));
      },
    ),
  );
