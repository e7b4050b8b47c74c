// Training's progress on stderr: a bar on a terminal, and a plain line now and then anywhere else.

import { SingleBar } from 'cli-progress';
import { sum } from '../numbers';
import type { Progress } from '../train/loop';
import { formatDuration } from './format';
import { note } from './shell';

type Step = Extract<Progress, { kind: 'step' }>;

/** Loss and speed are means over this many steps. */
const WINDOW = 20;
const LINE_INTERVAL_MS = 10_000;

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
        `Epoch ${progress.epoch}, step ${progress.step}: validation ${this.selectBy} ${Number(progress.scores[this.selectBy]).toFixed(3)}${progress.best ? ', saved' : ''}`,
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
