// Sets our scores beside a table's published ones.

import { InputError } from '../errors';
import { Random } from '../nn/random';
import { groupBy, quantile, range, sum } from '../numbers';
import type { SentenceRow } from '../tasks/columns';
import type { Scores, Task } from '../train/task';
import type { Table, TableRow } from './tables';

export interface Line {
  id: string;
  status: 'run' | 'not yet run';
  /** The runs that were scored, one for each seed. */
  runs: string[];
  paper: Record<string, number>;
  /** Means over the seeds. */
  ours?: Record<string, number>;
  /** Of the table's headline: its standard deviation over several seeds, its 95% interval, and ours less the paper's. */
  spread?: number;
  interval?: [number, number];
  difference?: number;
}

const RESAMPLES = 1000;

/** `names` are separated by commas. A row is chosen if it has every `/`-separated part of one of them. */
export function chooseRows({ rows }: Table, names = ''): TableRow[] {
  const partsOf = (id: string) =>
    id
      .toLowerCase()
      .split('/')
      .map((part) => part.trim());
  const chosen = names
    .split(',')
    .filter((name) => name.trim())
    .map((name) => {
      const matches = rows.filter(({ id }) => partsOf(name).every((part) => partsOf(id).includes(part)));
      if (!matches.length)
        throw new InputError(`No row is named "${name}". There are ${rows.map(({ id }) => id).join(', ')}.`);
      return matches;
    });
  return chosen.length ? rows.filter((row) => chosen.flat().includes(row)) : rows;
}

const at = (scores: Scores, path: string) =>
  path.split('.').reduce((inner, key) => (inner as Scores)?.[key], scores as unknown) as number;

const mean = (values: number[]) => sum(values) / values.length;

const named = (metrics: string[], figure: (metric: string, index: number) => number) =>
  Object.fromEntries(
    metrics.map((metric, i) => [metric, figure(metric, i)] as const).filter(([, value]) => Number.isFinite(value)),
  );

/** A percentile bootstrap. It draws whole sentences, since rows that share one are not independent. */
export function interval(rows: SentenceRow[], score: (indices: number[]) => number): [number, number] {
  const groups = groupBy(range(rows.length), (i) => rows[i].sentence);
  const random = new Random('bootstrap');
  const scores = range(RESAMPLES).map(() => score(groups.flatMap(() => groups[random.below(groups.length)])));
  return [quantile(scores, 0.025), quantile(scores, 0.975)];
}

/** `answers` has each finished seed's run and its predictions for `rows`. */
export function lineOf(
  table: Table,
  row: TableRow,
  task: Task,
  rows: SentenceRow[],
  answers: { run: string; predictions: object[] }[],
): Line {
  const { metrics, headline } = table;
  const paper = named(metrics, (_, i) => row.paper[i]);
  const line = { id: row.id, runs: answers.map(({ run }) => run).filter(Boolean), paper };
  if (!answers.length) return { ...line, status: 'not yet run' };

  const [least, most] = row.test.relations ?? [0, Number.POSITIVE_INFINITY];
  const count = (i: number) => (rows[i] as { relations?: unknown[] }).relations?.length ?? 0;
  const scored = range(rows.length).filter((i) => count(i) >= least && count(i) <= most);
  const scoresOn = (indices: number[]) =>
    answers.map(({ predictions }) =>
      task.score(
        indices.map((i) => rows[i]),
        indices.map((i) => predictions[i]),
      ),
    );
  const seeds = scoresOn(scored);
  const meanOf = (scores: Scores[], metric: string) => mean(scores.map((each) => at(each, metric)));
  const ours = named(metrics, (metric) => meanOf(seeds, metric));
  const squares = sum(seeds.map((scores) => (at(scores, headline) - ours[headline]) ** 2));
  return {
    ...line,
    status: 'run',
    ours,
    spread: seeds.length > 1 ? Math.sqrt(squares / (seeds.length - 1)) : undefined,
    interval: interval(
      scored.map((i) => rows[i]),
      (drawn) => meanOf(scoresOn(drawn.map((i) => scored[i])), headline),
    ),
    difference: ours[headline] - paper[headline],
  };
}

/** `caveats` say how the runs differ from the paper's. */
export function markdownOf({ title, headline, metrics }: Table, lines: Line[], caveats: string[]): string {
  const figure = (value?: number) => value?.toFixed(3) ?? '';
  const others = metrics.filter((metric) => metric !== headline && !metric.includes('.'));
  const cells = lines.map(({ id, status, runs, paper, ours, spread, interval, difference }) => [
    id,
    runs.length > 1 ? `${status}, ${runs.length} seeds` : status,
    figure(paper[headline]),
    figure(ours?.[headline]) + (spread === undefined ? '' : ` ± ${figure(spread)}`),
    interval?.map(figure).join(' to ') ?? '',
    difference === undefined ? '' : figure(difference).replace(/^-?(?=0\.000)|^(?=\d)/, '+'),
    ...others.flatMap((metric) => [figure(paper[metric]), figure(ours?.[metric])]),
  ]);
  const header = [
    'Row',
    'Status',
    "Paper's F1",
    'Our F1',
    '95% interval',
    'Difference',
    ...others.flatMap((metric) => [`Paper's ${metric}`, 'Ours']),
  ];
  const table = [header, header.map(() => '---'), ...cells].map((row) => `| ${row.join(' | ')} |`);
  return [`### ${title}`, ...(caveats.length ? [caveats.join(' ')] : []), table.join('\n')].join('\n\n');
}
