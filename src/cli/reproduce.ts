import { Argument, Command, Option } from 'commander';
import { adamwCase } from '../bench/cases/adamw';
import { matmulCase } from '../bench/cases/matmul';
import { benchCase } from '../bench/measure';
import { InputError } from '../errors';
import { readJson, required } from '../formats/files';
import type { Device } from '../gpu/device';
import { architectureOf, Config } from '../models/checkpoint';
import { modelFolder } from '../node/hub';
import { RunFolder, splitRows, testRows } from '../node/reproduction';
import { range, sum } from '../numbers';
import { type CortRow, OPINIONS } from '../tasks/cort/rows';
import { type Line, lineOf, markdownOf, selectRows } from '../tasks/reproduce/report';
import { describeChanges, knownModel, MODELS, planRun } from '../tasks/reproduce/runs';
import { TABLES, type Table, type TableRow } from '../tasks/reproduce/tables';
import { TASKS } from '../tasks/run';
import { checkGiven, type Given } from '../train/settings';
import { formatDuration, ProgressDisplay } from './progress';
import {
  note,
  print,
  printJson,
  type RuntimeOptions,
  setOption,
  shardOption,
  wholeNumber,
  withDevice,
  withRuntimeOptions,
} from './shell';
import { untilSignalled } from './train';

interface Options extends RuntimeOptions {
  out: string;
  rows?: string;
  seeds: number;
  shard?: (position: number) => boolean;
  model?: string[];
  data?: string;
  set?: Given;
  report?: boolean;
  json?: boolean;
}

type Kind = 'encoder' | 'decoder';

async function kindOf(model: string): Promise<Kind> {
  const known = knownModel(model)?.[1];
  if (known) return [MODELS.gpt2, MODELS.distilgpt2].includes(known) ? 'decoder' : 'encoder';
  const source = await required(modelFolder(model, note), 'config.json');
  return architectureOf(await readJson(source, Config), source.name).pair ? 'encoder' : 'decoder';
}

/** The chosen rows, with the user's models and data in place of the paper's, and what the table has to say of that. */
async function adapt(table: Table, { rows: names, model: models = [], data }: Options) {
  const chosen = selectRows(table, names);
  const swaps = new Map<Kind, string>();
  for (const model of models) swaps.set(await kindOf(model), model);
  const used = new Set<Kind>();
  const rows: TableRow[] = [];
  for (const { experiment, majority, test, ...row } of chosen) {
    const kind = experiment && (await kindOf(experiment.model));
    if (kind) used.add(kind);
    rows.push({
      ...row,
      experiment: kind && { ...experiment, model: swaps.get(kind) ?? experiment.model, data: data ?? experiment.data },
      majority: majority && (data ?? majority),
      test: { ...test, data: test.data && (data ?? test.data) },
    });
  }
  const caveats = [...swaps].map(([kind, model]) => {
    if (!used.has(kind))
      throw new InputError(
        `${model} is ${kind === 'encoder' ? 'an' : 'a'} ${kind}, and none of these rows runs on one.`,
      );
    return `Ours are from ${model}, in place of the paper's ${kind}.`;
  });
  return { rows, caveats: [...caveats, ...(data ? [`Ours are on the data set ${data}, not the paper's.`] : [])] };
}

async function ratesOf(device: Device, wanted: string | undefined) {
  const precision = device.resolve((wanted ?? 'auto') as 'auto');
  const product = await benchCase(device, { ...matmulCase('nt', [512, 3072, 768]), forwardOnly: true }, { precision });
  return { gflops: product.forward.gflops, gbps: (await benchCase(device, adamwCase([3072, 1024]))).forward.gbps };
}

async function work(
  jobs: { folder: RunFolder; rows: TableRow[] }[],
  selectBy: string,
  options: Options,
): Promise<void> {
  await withDevice(options, async (device) => {
    const rates = await ratesOf(device, options.precision);
    const seconds: number[] = [];
    for (const { folder } of jobs) seconds.push(await folder.estimate(device, rates));
    note(`About ${formatDuration(sum(seconds))} of training:`);
    for (const [i, { folder }] of jobs.entries())
      note(`  ${folder.plan.name}: ${seconds[i] ? formatDuration(seconds[i]) : 'trained'}`);

    await untilSignalled('run the same command again', async (signal) => {
      for (const [i, { folder, rows }] of jobs.entries()) {
        note(`Run ${i + 1} of ${jobs.length}: ${folder.plan.name}`);
        const display = new ProgressDisplay(selectBy);
        await folder.train(device, { signal, onProgress: display.show }).finally(() => display.close());
        for (const { test } of rows) await folder.predict(device, test, signal);
      }
    });
  });
}

async function reproduce(name: string, options: Options): Promise<void> {
  const table = TABLES[name];
  const task = TASKS[table.task];
  const { precision, maxTokens, set = {}, shard = () => true } = options;
  const changes = checkGiven(task.schema, set);
  if ('seed' in changes) throw new InputError('Give the number of seeds with --seeds.');
  const given = { ...changes, ...checkGiven(task.schema, { precision, maxTokens }) };
  const { rows, caveats } = await adapt(table, options);
  if (describeChanges(given)) caveats.push(`Ours have ${describeChanges(given)}.`);

  const foldersOf = ({ experiment }: TableRow) =>
    experiment
      ? range(options.seeds).map((seed) => new RunFolder(options.out, planRun(experiment, seed, given), note))
      : [];
  // Shards are dealt before anything on disk is looked at, so that every machine deals them alike.
  const runs = [...new Map(rows.flatMap(foldersOf).map((folder) => [folder.plan.name, folder])).values()];
  const jobs = [];
  for (const folder of options.report ? [] : runs.filter((_, position) => shard(position))) {
    const missing: TableRow[] = [];
    for (const row of rows.filter((each) => foldersOf(each).some(({ plan }) => plan.name === folder.plan.name)))
      if (!(await folder.predictions(row.test))) missing.push(row);
    if (missing.length) jobs.push({ folder, rows: missing });
  }
  if (jobs.length) await work(jobs, task.selectBy, options);

  const lines: Line[] = [];
  for (const row of rows) {
    const answers = [];
    for (const folder of foldersOf(row)) {
      const predictions = await folder.predictions(row.test);
      if (predictions) answers.push({ run: folder.plan.name, predictions });
    }
    const data = answers.length ? row.experiment?.data : row.majority;
    const tested = data ? await testRows(task, data, row.test, note) : [];
    if (row.majority) {
      const labels = ((await splitRows(task, row.majority, 'train', note)) as CortRow[]).map(({ label }) => label);
      const count = (opinion: string) => labels.filter((label) => label === opinion).length;
      const [label] = OPINIONS.toSorted((a, b) => count(b) - count(a));
      answers.push({ run: '', predictions: tested.map(() => ({ label })) });
    }
    const short = answers.find(({ predictions }) => predictions.length !== tested.length);
    if (short)
      throw new InputError(
        `The predictions of ${short.run} do not have a line for each of ${tested.length} test rows. Delete them.`,
      );
    lines.push(lineOf(table, row, task, tested, answers));
  }
  await (options.json
    ? printJson({ table: name, title: table.title, caveats, rows: lines })
    : print(markdownOf(table, lines, caveats)));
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
