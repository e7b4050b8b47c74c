// One table as the user asked for it: the runs that it still needs, and its lines from those that are there.

import { InputError } from '../errors';
import { readJson, required } from '../formats/files';
import { architectureOf, Config, hasMaskedLm, openCheckpoint } from '../models/checkpoint';
import { range } from '../numbers';
import { type CortRow, OPINIONS } from '../tasks/cort/rows';
import { chooseRows, type Line, lineOf } from '../tasks/reproduce/report';
import { describeChanges, knownModel, MODELS, planRun } from '../tasks/reproduce/runs';
import type { Table, TableRow, Test } from '../tasks/reproduce/tables';
import { TASKS } from '../tasks/run';
import type { Given } from '../train/settings';
import { modelFolder } from './hub';
import type { Note } from './note';
import { PaperRun, splitRows, testRows } from './paper-run';

export interface Request {
  out: string;
  seeds: number;
  rows?: string;
  /** In place of the paper's. */
  model?: string[];
  data?: string;
}

export interface Job {
  run: PaperRun;
  /** Those that it has no predictions for yet. */
  tests: Test[];
}

type Kind = 'encoder' | 'decoder';

async function kindOf(model: string, note: Note): Promise<Kind> {
  const known = knownModel(model)?.[1];
  if (known) return [MODELS.gpt2, MODELS.distilgpt2].includes(known) ? 'decoder' : 'encoder';
  const source = await required(modelFolder(model, note), 'config.json');
  return architectureOf(await readJson(source, Config), source.name).pair ? 'encoder' : 'decoder';
}

/** The models that the tables know by name are not downloaded to find out. */
async function takesVerbalizer(model: string, note: Note): Promise<boolean> {
  const known = knownModel(model)?.[1];
  return known
    ? [MODELS.roberta, MODELS.bert].includes(known)
    : hasMaskedLm(await openCheckpoint(modelFolder(model, note)));
}

/** The chosen rows, with the user's models and data in place of the paper's, and what the table has to say of that. */
async function adapt(table: Table, { rows: names, model: models = [], data }: Request, note: Note) {
  const chosen = chooseRows(table, names);
  const swaps = new Map<Kind, string>();
  for (const model of models) swaps.set(await kindOf(model, note), model);
  const used = new Set<Kind>();
  const rows: TableRow[] = [];
  for (const { experiment, majority, test, ...row } of chosen) {
    const kind = experiment && (await kindOf(experiment.model, note));
    if (kind) used.add(kind);
    const encoder = experiment?.method === 'cort-verbalizer' && swaps.get('encoder');
    if (encoder && !(await takesVerbalizer(encoder, note))) continue;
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

export class Reproduction {
  /** `given` are settings for every run. */
  static async plan(table: Table, request: Request, given: Given, note: Note): Promise<Reproduction> {
    const { rows, caveats } = await adapt(table, request, note);
    if (describeChanges(given)) caveats.push(`Ours have ${describeChanges(given)}.`);
    const runsOf = ({ experiment }: TableRow) =>
      experiment
        ? range(request.seeds).map((seed) => new PaperRun(request.out, planRun(experiment, seed, given), note))
        : [];
    return new Reproduction(table, new Map(rows.map((row) => [row, runsOf(row)])), caveats, note);
  }

  private constructor(
    private readonly table: Table,
    private readonly runs: Map<TableRow, PaperRun[]>,
    /** How our runs differ from the paper's. */
    readonly caveats: string[],
    private readonly note: Note,
  ) {}

  /** Finished runs keep their places in the deal, so that machines with different runs on disk agree on the shards. */
  async jobs(inShard: (position: number) => boolean): Promise<Job[]> {
    const jobs = new Map<string, Job>();
    for (const [{ test }, runs] of this.runs) {
      for (const run of runs) {
        const job = jobs.get(run.plan.name) ?? { run, tests: [] };
        jobs.set(run.plan.name, job);
        if (!(await run.predictions(test))) job.tests.push(test);
      }
    }
    return [...jobs.values()].filter(({ tests }, position) => inShard(position) && tests.length);
  }

  async lines(): Promise<Line[]> {
    const { table, note } = this;
    const task = TASKS[table.task];
    const lines: Line[] = [];
    for (const [row, runs] of this.runs) {
      const answers = [];
      for (const run of runs) {
        const predictions = await run.predictions(row.test);
        if (predictions) answers.push({ run: run.plan.name, predictions });
      }
      const data = answers.length ? row.experiment?.data : row.majority;
      const tested = data ? await testRows(task, data, row.test, note) : [];
      if (row.majority) {
        const trained: CortRow[] = await splitRows(task, row.majority, 'train', note);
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
