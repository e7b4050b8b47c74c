// One table as the user asked for it: the runs that it still needs, and its lines from those that are there.

import { InputError } from '../errors';
import { readJson, required } from '../formats/files';
import { architectureOf, Config, openCheckpoint } from '../models/checkpoint';
import type { Architecture } from '../models/model';
import { range } from '../numbers';
import { type CortRow, OPINIONS } from '../tasks/cort/rows';
import { hasMaskedLm } from '../tasks/cort/settings';
import { TASKS } from '../tasks/run';
import type { Given } from '../train/settings';
import { BaselineRun, encoderOf } from './baseline-run';
import type { Host } from './host';
import { PaperRun, type Run, splitRows, testRows } from './paper-run';
import { chooseRows, type Line, lineOf } from './report';
import { describeChanges, knownModel, MODELS, planRun } from './runs';
import type { Table, TableRow, Test } from './tables';

export interface Request {
  seeds: number;
  rows?: string;
  /** In place of the paper's. */
  model?: string[];
  data?: string;
}

export interface Job {
  run: Run;
  /** Those that it has no predictions for yet. */
  tests: Test[];
}

type Kind = Architecture['kind'];

async function kindOf(model: string, host: Host): Promise<Kind> {
  const known = knownModel(model)?.[1];
  if (known) return [MODELS.gpt2, MODELS.distilgpt2].includes(known) ? 'decoder' : 'encoder';
  const source = await required(host.model(model), 'config.json');
  return architectureOf(await readJson(source, Config), source.name).kind;
}

/** The models that the tables know by name are not downloaded to find out. */
async function takesVerbalizer(model: string, host: Host): Promise<boolean> {
  const known = knownModel(model)?.[1];
  return known ? [MODELS.roberta, MODELS.bert].includes(known) : hasMaskedLm(await openCheckpoint(host.model(model)));
}

/** The chosen rows, with the user's models and data in place of the paper's, and what the table has to say of that. */
async function adapt(table: Table, { rows: names, model: models = [], data }: Request, host: Host) {
  const chosen = chooseRows(table, names);
  const swaps = new Map<Kind, string>();
  for (const model of models) swaps.set(await kindOf(model, host), model);
  const used = new Set<Kind>();
  const rows: TableRow[] = [];
  for (const { experiment, classical, majority, test, ...row } of chosen) {
    const words = classical && encoderOf(table.task, classical);
    if (words) used.add('encoder');
    const kind = experiment && (await kindOf(experiment.model, host));
    if (kind) used.add(kind);
    const encoder = experiment?.method === 'cort-verbalizer' && swaps.get('encoder');
    if (encoder && !(await takesVerbalizer(encoder, host))) continue;
    rows.push({
      ...row,
      experiment: kind && { ...experiment, model: swaps.get(kind) ?? experiment.model, data: data ?? experiment.data },
      classical: classical && {
        ...classical,
        data: data ?? classical.data,
        model: words && (swaps.get('encoder') ?? words),
      },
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

export class Reproduction {
  /** `given` are settings for every run. */
  static async plan(table: Table, request: Request, given: Given, host: Host): Promise<Reproduction> {
    const { rows, caveats } = await adapt(table, request, host);
    if (describeChanges(given)) caveats.push(`Ours have ${describeChanges(given)}.`);
    const runsOf = ({ experiment, classical }: TableRow) =>
      range(request.seeds).flatMap((seed): Run[] => {
        if (classical) return [new BaselineRun(table.task, classical, seed, given, host)];
        return experiment ? [new PaperRun(planRun(experiment, seed, given), host)] : [];
      });
    return new Reproduction(table, new Map(rows.map((row) => [row, runsOf(row)])), caveats, host);
  }

  private constructor(
    private readonly table: Table,
    private readonly runs: Map<TableRow, Run[]>,
    /** How our runs differ from the paper's. */
    readonly caveats: string[],
    private readonly host: Host,
  ) {}

  /** Finished runs keep their places in the deal, so that machines with different runs on disk agree on the shards. */
  async jobs(inShard: (position: number) => boolean): Promise<Job[]> {
    const jobs = new Map<string, Job>();
    for (const [{ test }, runs] of this.runs) {
      for (const run of runs.filter(({ runsHere }) => runsHere)) {
        const job = jobs.get(run.name) ?? { run, tests: [] };
        jobs.set(run.name, job);
        if (!(await run.predictions(test))) job.tests.push(test);
      }
    }
    return [...jobs.values()].filter(({ tests }, position) => inShard(position) && tests.length);
  }

  async lines(): Promise<Line[]> {
    const { table, host } = this;
    const task = TASKS[table.task];
    const lines: Line[] = [];
    for (const [row, runs] of this.runs) {
      const answers = [];
      for (const run of runs) {
        const predictions = await run.predictions(row.test);
        if (predictions) answers.push({ run: run.name, predictions });
      }
      const data = answers.length ? (row.experiment ?? row.classical)?.data : row.majority;
      const tested = data ? await testRows(task, data, row.test, host) : [];
      if (row.majority) {
        const trained: CortRow[] = await splitRows(task, row.majority, 'train', host);
        const count = (opinion: string) => trained.filter(({ label }) => label === opinion).length;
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
    return lines;
  }
}
