import { Command } from 'commander';
import { runsIn } from '../node/runs';
import { TASKS } from '../tasks/run';
import { compareRuns, type Overview } from '../train/overview';
import { formatDuration, formatTable } from './format';
import { print, printJson } from './shell';

const WIDEST = 48;
/** More runs than this get a line each, in place of a column. */
const MOST_COLUMNS = 4;

function cellOf(value: unknown): string {
  const text = String(value ?? '-').replace(/\s/g, ' ');
  return text.length > WIDEST ? `…${text.slice(1 - WIDEST)}` : text;
}

function linesOf(runs: Overview[]): string[][] {
  const line = (name: string, of: (run: Overview) => unknown) => [name, ...runs.map((run) => cellOf(of(run)))];
  const scores = new Set(runs.flatMap(({ selectBy, best }) => selectBy ?? Object.keys(best?.scores ?? {}).slice(0, 1)));
  return [
    line('run', ({ run }) => run),
    ...[...scores].map((name) =>
      line(name, ({ best }) => (typeof best?.scores[name] === 'number' ? best.scores[name].toFixed(3) : undefined)),
    ),
    line('best step', ({ best }) => best?.step),
    line('steps', ({ steps }) => steps),
    line('time', ({ seconds }) => seconds && formatDuration(seconds)),
    line('state', ({ state }) => state),
    ...Object.keys(runs[0].settings).map((key) => line(key, ({ settings }) => settings[key])),
  ];
}

export const runsCommand = new Command('runs')
  .description('print runs side by side: their validation scores, and the settings in which they differ')
  .argument('<folders...>', 'runs, or folders of runs')
  .option('--json', 'print JSON')
  .action(async (folders: string[], options: { json?: boolean }) => {
    const runs = await compareRuns(folders.flatMap(runsIn), TASKS);
    if (options.json) return void (await printJson(runs));
    const lines = linesOf(runs);
    await print(formatTable(runs.length > MOST_COLUMNS ? lines[0].map((_, i) => lines.map((line) => line[i])) : lines));
  });
