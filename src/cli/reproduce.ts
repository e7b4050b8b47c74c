import { availableParallelism } from 'node:os';
import { Argument, Command, Option } from 'commander';
import { adamwCase } from '../bench/cases/adamw';
import { forwardMatmul } from '../bench/cases/matmul';
import { benchCase } from '../bench/measure';
import { InputError } from '../errors';
import type { Device, Precision } from '../gpu/device';
import { findingAbout } from '../node/findings';
import { papersHost } from '../node/papers';
import { cachePath } from '../node/paths';
import { range, sum } from '../numbers';
import { Rates } from '../papers/estimate';
import { markdownOf } from '../papers/report';
import { type Job, Reproduction, type Request } from '../papers/reproduction';
import { TABLES } from '../papers/tables';
import { TASKS } from '../tasks/run';
import { checkGiven, type Given } from '../train/settings';
import { formatDuration } from './format';
import { type RuntimeOptions, setOption, shardOption, wholeNumber, withRuntimeOptions } from './options';
import { ProgressDisplay } from './progress';
import { note, print, printJson, untilSignalled, withDevice } from './shell';

interface Options extends Request, RuntimeOptions {
  out: string;
  precision?: Precision | 'auto';
  shard?: (position: number) => boolean;
  set?: Given;
  report?: boolean;
  json?: boolean;
}

/** Measuring takes seconds, so the rates are kept. */
async function ratesOf(device: Device, precision: Precision): Promise<Rates> {
  const finding = findingAbout(
    device.name,
    `${device.driver} ${precision} ${availableParallelism()}`,
    Rates,
    cachePath('rates'),
  );
  const kept = await finding.read();
  if (kept) return kept;
  // The best of three, since one short measurement can be far too low.
  const matmul = forwardMatmul('nt', [1100, 3072, 768]);
  let gflops = 0;
  for (const _ of range(3)) gflops = Math.max(gflops, (await benchCase(device, matmul, { precision })).forward.gflops);
  const rates = { gflops, gbps: (await benchCase(device, adamwCase([3072, 1024]))).forward.gbps };
  // With a read-only cache, they are simply measured again next time.
  await finding.write(rates).catch(() => {});
  return rates;
}

async function announceTime(device: Device, jobs: Job[], precision: Precision): Promise<void> {
  const rates = await ratesOf(device, precision);
  const seconds = await Array.fromAsync(jobs, ({ run }) => run.estimate(device, rates));
  note(`About ${formatDuration(sum(seconds.map((some = 0) => some)))} of training:`);
  const describe = (some?: number) =>
    some === undefined ? 'a few minutes at most' : some ? formatDuration(some) : 'trained';
  for (const [i, { run }] of jobs.entries()) note(`  ${run.name}: ${describe(seconds[i])}`);
}

async function work(device: Device, jobs: Job[], selectBy: string, signal: AbortSignal): Promise<void> {
  for (const [i, { run, tests }] of jobs.entries()) {
    note(`Run ${i + 1} of ${jobs.length}: ${run.name}`);
    const display = new ProgressDisplay(selectBy);
    await run.complete(device, tests, { signal, onProgress: display.show }).finally(() => display.close());
  }
}

async function reproduce(name: string, options: Options): Promise<void> {
  const table = TABLES[name];
  const { schema, selectBy } = TASKS[table.task];
  const { precision, maxTokens, set = {}, shard = () => true } = options;
  const given = { ...checkGiven(schema, set), ...checkGiven(schema, { precision, maxTokens }) };
  if ('seed' in given) throw new InputError('Give the number of seeds with --seeds.');
  const reproduction = await Reproduction.plan(table, options, given, papersHost(options.out, note));
  const jobs = options.report ? [] : await reproduction.jobs(shard);
  if (jobs.length) {
    await withDevice(options, async (device) => {
      await announceTime(device, jobs, device.resolve(precision ?? 'auto'));
      await untilSignalled('run the same command again', (signal) => work(device, jobs, selectBy, signal));
    });
  }
  const [{ caveats }, rows] = [reproduction, await reproduction.lines()];
  await (options.json
    ? printJson({ table: name, title: table.title, caveats, rows })
    : print(markdownOf(table, rows, caveats)));
}

export const reproduceCommand = withRuntimeOptions(
  new Command('reproduce')
    .description("rerun a table of either paper, and print our figures beside the paper's")
    .addArgument(new Argument('<table>').choices(Object.keys(TABLES)))
    .option('--rows <names>', 'separated by commas, such as cort/camera,prompt; --report lists them')
    .option('--seeds <count>', 'runs for each row', wholeNumber('--seeds', 1, 100), 1)
    .addOption(shardOption('runs'))
    .addOption(
      new Option('--model <model>', "in place of the paper's encoder or decoder; may be given for each").argParser(
        (model, earlier: string[] = []) => [...earlier, model],
      ),
    )
    .addOption(
      new Option('--data <name>', "try the table on the embedded sample, in place of the paper's data").choices([
        'sample',
      ]),
    )
    .option('--out <folder>', 'where the runs are kept, and found again', 'runs/papers')
    .addOption(setOption('a setting for every run'))
    .option('--report', 'run nothing, and print what is there')
    .option('--json', 'print JSON'),
).action(reproduce);
