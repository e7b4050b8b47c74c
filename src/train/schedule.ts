// Each step's batch and rate. They depend only on the settings and the step's number, so a run can resume anywhere.

import { Random } from '../nn/random';
import { ceilDiv } from '../numbers';
import type { TrainSettings } from './settings';

/** The share of the peak rate, by the share of the steps after the warm-up that is left. */
const DECAYS = {
  linear: (left: number) => left,
  cosine: (left: number) => (1 - Math.cos(Math.PI * left)) / 2,
  constant: () => 1,
};

export class Schedule<R> {
  readonly stepsPerEpoch: number;
  readonly steps: number;
  private order: { epoch: number; rows: R[] } | undefined;

  constructor(
    readonly rows: R[],
    private readonly settings: TrainSettings,
  ) {
    const { batchSize, epochs = Number.POSITIVE_INFINITY, maxSteps = Number.POSITIVE_INFINITY } = settings;
    this.stepsPerEpoch = ceilDiv(rows.length, batchSize);
    this.steps = Math.min(epochs * this.stepsPerEpoch, maxSteps);
  }

  /** Steps and epochs count from 1. */
  epoch(step: number): number {
    return ceilDiv(step, this.stepsPerEpoch);
  }

  validatesAfter(step: number): boolean {
    return step > 0 && (step % (this.settings.validateEvery ?? this.stepsPerEpoch) === 0 || step === this.steps);
  }

  batch(step: number): R[] {
    const { seed, batchSize } = this.settings;
    const epoch = this.epoch(step);
    if (this.order?.epoch !== epoch) this.order = { epoch, rows: new Random(seed, 'order', epoch).shuffled(this.rows) };
    const first = ((step - 1) % this.stepsPerEpoch) * batchSize;
    return this.order.rows.slice(first, first + batchSize);
  }

  learningRate(step: number): number {
    const { lr, warmup, schedule } = this.settings;
    const rising = Math.round(warmup * this.steps);
    return lr * (step <= rising ? step / rising : DECAYS[schedule]((this.steps - step + 1) / (this.steps - rising)));
  }
}
