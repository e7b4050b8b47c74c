import { Command } from 'commander';
import { searchesFor } from '../bench/searches';
import { type Outcome, tune } from '../bench/tune';
import { InputError } from '../errors';
import { tuningOf } from '../node/findings';
import { describeDevice } from './devices';
import { figure, formatTable } from './format';
import { type AdapterOptions, deviceOption, emulateOption } from './options';
import { note, print, printJson, withDevice } from './shell';

export const tuneCommand = new Command('tune')
  .description('find the fastest kernels for this adapter, and use them from now on')
  .argument('[filter]', "part of a search's name, such as matmul.nt or attention", '')
  .addOption(deviceOption())
  .addOption(emulateOption())
  .option('--reset', 'go back to the defaults')
  .option('--json', 'print JSON')
  .action((filter: string, options: AdapterOptions & { reset?: boolean; json?: boolean }) =>
    withDevice({ ...options, tuned: false }, async (device) => {
      const tuning = tuningOf(device);
      if (options.reset) return tuning.forget().then(() => note('This adapter is back on the default kernels.'));
      const all = searchesFor(device);
      const searches = all.filter(({ name }) => name.includes(filter.toLowerCase()));
      if (!searches.length)
        throw new InputError(`No search matches "${filter}". There are ${all.map(({ name }) => name).join(', ')}.`);

      const defaults = device.kernels;
      device.kernels = (await tuning.read()) ?? defaults;
      const outcomes: Outcome[] = [];
      for (const search of searches) {
        note(`Searching ${search.name}`);
        const outcome = await tune(device, defaults, search);
        for (const reason of outcome.rejected) note(`Rejected ${reason}`);
        outcomes.push(outcome);
        await tuning.write(device.kernels);
      }
      note(`Saved in ${await tuning.path()}`);
      if (options.json) return void (await printJson({ device: describeDevice(device), searches: outcomes }));
      const rows = outcomes.map(({ name, tried, rejected, defaultMs, ms, changes }) => [
        ...[name, String(tried), String(rejected.length), figure(defaultMs), figure(ms)],
        changes || 'the default',
      ]);
      await print(formatTable([['search', 'tried', 'rejected', 'default ms', 'best ms', 'winner'], ...rows]));
    }),
  );
