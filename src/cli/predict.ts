import { Command } from 'commander';
import { openFile } from '../node/disk';
import { PLAIN } from './shell';
import { noteTruncated, type TrainedOptions, withRun, withTrainedOptions } from './trained';

export const predictCommand = (shell = PLAIN) =>
  withTrainedOptions(
    new Command('predict')
      .description('print a line of JSON for each row of a table')
      .argument('<run>', 'a folder that train wrote, or cort or gcre for a shipped adapter')
      .argument('<file>', 'CSV, TSV, JSON Lines or xlsx; - for standard input'),
  ).action((run: string, file: string, options: TrainedOptions) =>
    withRun(shell, run, { open: () => openFile(file), labelled: false }, options, async (predictor, rows) => {
      let truncated = 0;
      for await (const batch of predictor.stream(rows)) {
        truncated += batch.filter((prediction) => 'truncated' in prediction && prediction.truncated).length;
        await shell.print(batch.map((prediction) => JSON.stringify(prediction)).join('\n'));
      }
      noteTruncated(truncated);
    }),
  );
