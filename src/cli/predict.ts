import { Command } from 'commander';
import { openFile } from '../node/disk';
import { jsonLine } from './format';
import { readingOf } from './options';
import { PLAIN } from './shell';
import { noteTruncated, RUN, type TrainedOptions, withRun, withTrainedOptions } from './trained';

export const predictCommand = (shell = PLAIN) =>
  withTrainedOptions(
    new Command('predict')
      .description('print a line of JSON for each row of a table')
      .argument('<run>', RUN)
      .argument('<file>', 'CSV, TSV, JSON, xlsx or Parquet; - for standard input')
      .option('--id <name>', 'the column whose cell each answer repeats (default: id, if there is one)'),
  ).action((run: string, file: string, options: TrainedOptions) =>
    withRun(
      shell,
      run,
      { open: () => openFile(file, readingOf(options)), labelled: false },
      options,
      async (predictor, rows) => {
        let [truncated, done] = [0, 0];
        for await (const batch of predictor.stream(rows)) {
          truncated += batch.filter((prediction) => 'truncated' in prediction && prediction.truncated).length;
          const answers = batch.map((prediction, i) => ({
            row: rows[done + i].row,
            id: rows[done + i].id,
            ...prediction,
          }));
          done += batch.length;
          await shell.print(answers.map(jsonLine).join('\n'));
        }
        noteTruncated(truncated);
      },
    ),
  );
