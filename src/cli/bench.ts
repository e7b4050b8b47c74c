import { Command, Option } from 'commander';
import { version } from '../../package.json';
import { type Context, type Result, resultOf } from '../bench/benchmark';
import { measureCeilings } from '../bench/ceilings';
import { compareResult, EarlierReport } from '../bench/compare';
import { FEWEST_ROUNDS } from '../bench/race';
import { drawRoofline } from '../bench/roofline';
import { InputError } from '../errors';
import { readJson } from '../formats/files';
import { variants } from '../gpu/choice';
import { openFile, writeAtomically } from '../node/disk';
import { variantNames } from '../ops/register';
import { type AgainstOptions, benchAgainst } from './bench-against';
import { planOf, turnsOf, withVariant } from './bench-plan';
import { describeDevice } from './devices';
import { figure, formatTable, percent } from './format';
import { deviceOption, emulateOption, listOption, precisionOption, shapesOption, wholeNumber } from './options';
import { note, print, printJson, withDevice } from './shell';
import { dumpWgsl, wgslOption } from './wgsl';

interface Options extends AgainstOptions {
  against?: string;
  compare?: string;
  roofline?: string;
  wgsl?: string;
}

function remarks({ tokensPerSecond, dispatches, outsideMatmul, peakMiB }: Result): string {
  return [
    tokensPerSecond && `${figure(tokensPerSecond)} tokens/s`,
    dispatches && `${dispatches} dispatches`,
    outsideMatmul && `${percent(outsideMatmul)} outside matmul`,
    peakMiB && `${Math.round(peakMiB)} MiB`,
  ]
    .filter(Boolean)
    .join(', ');
}

function resultsTable(results: Result[]): string {
  const header = ['name', 'shape', 'precision', 'variant', 'ms', 'spread', 'GFLOP/s', 'of peak', 'GB/s', 'of copy', ''];
  const rate = (value: number, share: number) => (value ? [figure(value), percent(share)] : ['', '']);
  const rows = results.map((r) => [
    ...[r.name, r.shape, r.precision, r.variant, figure(r.ms), percent(r.spread)],
    ...[...rate(r.gflops, r.computeShare), ...rate(r.gbps, r.copyShare), remarks(r)],
  ]);
  return formatTable([header, ...rows]);
}

/** Sets the exit code too. */
function comparisonTable(earlier: EarlierReport, file: string, results: Result[]): string {
  const compared = results.map((result) => ({ ...result, change: compareResult(earlier, result) }));
  if (compared.every(({ change }) => !change))
    throw new InputError(
      `${file} has none of these benchmarks at the same shape and precision. Run the ones that it has.`,
    );
  const slower = compared.filter(({ change }) => change?.verdict === 'slower').length;
  process.exitCode = slower ? 1 : 0;
  const rows = compared.map(({ name, shape, ms, change }) =>
    change
      ? [name, shape, figure(change.oldMs), figure(ms), change.ratio.toFixed(2), percent(change.noise), change.verdict]
      : [name, shape, '', figure(ms), '', '', 'new'],
  );
  const table = formatTable([['name', 'shape', 'old ms', 'new ms', 'new/old', 'noise', ''], ...rows]);
  return `${table}\n${slower} of ${results.length} are slower beyond the noise.`;
}

async function bench(wanted: string, options: Options): Promise<void> {
  if (options.against) return benchAgainst(wanted, options.against, options);
  const { jobs, filter } = await planOf(wanted, options);
  const earlier = options.compare && (await readJson(await openFile(options.compare), EarlierReport));

  await withDevice(options, async (device) => {
    if (earlier && earlier.device.name !== device.name)
      note(`${options.compare} is from another adapter: ${earlier.device.name}.`);
    const onTensorCores = options.variant?.find((name) => variants.get(name)?.matrices);
    const ceilings = await withVariant(device, onTensorCores, options, () => measureCeilings(device));
    const tensorCores = ceilings.tensorGflops ? `, ${figure(ceilings.tensorGflops)} on tensor cores` : '';
    note(`Ceilings: ${figure(ceilings.gflops)} GFLOP/s${tensorCores}, ${figure(ceilings.gbps)} GB/s copied.`);
    const results: Result[] = [];
    try {
      for (const job of jobs) {
        if (jobs.length > 3) note(`Timing ${job.benchmark.names.join(', ')}`);
        for (const { shape, variant } of turnsOf(job, device)) {
          const run = async (context: Context) =>
            (await job.benchmark.run(context, shape))
              .filter(({ name }) => name.includes(filter))
              .map((measured) => resultOf(measured, context.precision, ceilings));
          const measure = () => withVariant(device, variant, options, run);
          const first = await measure();
          // A busy moment can outlast one measurement, so a slowdown has to show twice.
          const slower = earlier && first.some((result) => compareResult(earlier, result)?.verdict === 'slower');
          const second = slower ? await measure() : first;
          results.push(...first.map((result, i) => (second[i].ms < result.ms ? second[i] : result)));
        }
        device.pool.trim();
      }
    } finally {
      dumpWgsl(device, options.wgsl);
    }

    if (options.json)
      await printJson({ version, commit: BUILD_COMMIT, device: describeDevice(device), ceilings, results });
    else if (!earlier) await print(resultsTable(results));
    if (options.roofline) await writeAtomically(options.roofline, drawRoofline(device.name, ceilings, results));
    if (earlier) await (options.json ? note : print)(comparisonTable(earlier, String(options.compare), results));
  });
}

export const benchCommand = new Command('bench')
  .description('check and time kernels and whole models')
  .argument('[filter]', "kernels, models, or part of a benchmark's name, such as matmul or layernorm.backward", '')
  .addOption(shapesOption())
  .option('--layers <count>', 'shorten the whole models', wholeNumber('--layers', 1, 48))
  .addOption(
    listOption(
      '--variant <names>',
      `${variantNames().join(', ')}, or a script that registers its own; by default, what training would use`,
      String,
    ),
  )
  .addOption(deviceOption())
  .addOption(emulateOption())
  .addOption(precisionOption('auto'))
  .option('--json', 'print JSON')
  .option('--compare <file>', 'print ratios to an earlier --json, and exit 1 if anything is slower beyond the noise')
  .addOption(
    new Option(
      '--against <old>',
      'race a .wgsl file or a git revision in turns, and exit 1 if anything is slower now',
    ).conflicts(['compare', 'roofline', 'wgsl']),
  )
  .option('--rounds <count>', 'of --against', wholeNumber('--rounds', FEWEST_ROUNDS, 1000), 9)
  .option('--roofline <file>', 'draw the results against the ceilings, as SVG')
  .addOption(wgslOption())
  .action(bench);
