// Training's progress on stderr: a bar on a terminal, and a plain line now and then anywhere else.

import { SingleBar } from 'cli-progress';
import { sum } from '../numbers';
import type { Progress } from '../train/loop';
import type { Scores } from '../train/task';
import { note } from './shell';

type Step = Extract<Progress, { kind: 'step' }>;

/** Loss and speed are means over this many steps. */
const WINDOW = 20;
const LINE_INTERVAL_MS = 10_000;

/** At least three digits, and no exponent. */
export const figure = (value: number): string => value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3);

export const percent = (share: number): string => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

export function formatDuration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  return whole < 3600
    ? `${Math.floor(whole / 60)}m ${whole % 60}s`
    : `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

/** Each figure as a name and a value. Those of a group, such as F1 per class, get the group's name first. */
export function scoreEntries(scores: Scores): string[][] {
  return Object.entries(scores).flatMap(([name, value]) => {
    if (typeof value !== 'number')
      return scoreEntries(value as Scores).map(([inner, text]) => [`${name}.${inner}`, text]);
    return [[name, /^(rows|truncated|unfinished)$/.test(name) ? String(value) : value.toFixed(3)]];
  });
}

export class ProgressDisplay {
  private readonly recent: Step[] = [];
  private bar: SingleBar | undefined;
  private linePrintedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly selectBy: string) {}

  readonly show = (progress: Progress): void => {
    if (progress.kind === 'step') {
      this.step(progress);
      return;
    }
    this.close();
    if (progress.kind === 'note') note(progress.text);
    else
      note(
        `Epoch ${progress.epoch}: validation ${this.selectBy} ${Number(progress.scores[this.selectBy]).toFixed(3)}${progress.best ? ', saved' : ''}`,
      );
  };

  close(): void {
    this.bar?.stop();
    this.bar = undefined;
  }

  private step(latest: Step): void {
    const { recent } = this;
    const { step, steps } = latest;
    // The first step also compiles the kernels, so it says little about the rest.
    if (recent.push(latest) > WINDOW || (recent.length === 2 && recent[0].step === 1)) recent.shift();
    const mean = (key: 'loss' | 'tokens' | 'seconds') => sum(recent.map((entry) => entry[key])) / recent.length;
    const left = formatDuration((steps - step) * mean('seconds'));
    const status = `step ${step}/${steps}  loss ${mean('loss').toFixed(3)}  ${Math.round(mean('tokens') / mean('seconds'))} tokens/s  ${left} left`;
    if (process.stderr.isTTY) {
      if (!this.bar) {
        this.bar = new SingleBar({
          format: '{bar} {status}',
          barsize: 20,
          clearOnComplete: true,
          barCompleteChar: '█',
          barIncompleteChar: '░',
        });
        this.bar.start(steps, step, { status });
      }
      this.bar.update(step, { status });
    } else if (step === steps || performance.now() - this.linePrintedAt >= LINE_INTERVAL_MS) {
      this.linePrintedAt = performance.now();
      note(status);
    }
  }
}
