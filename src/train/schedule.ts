// Each step's batch and rate. They depend only on the settings and the step's number, so a run can resume anywhere.

import { Random } from '../nn/random';
import { ceilDiv } from '../numbers';
import type { TrainSettings } from './settings';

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

  endsEpoch(step: number): boolean {
    return step > 0 && (step % this.stepsPerEpoch === 0 || step === this.steps);
  }

  batch(step: number): R[] {
    const { seed, batchSize } = this.settings;
    const epoch = this.epoch(step);
    if (this.order?.epoch !== epoch) this.order = { epoch, rows: new Random(seed, 'order', epoch).shuffled(this.rows) };
    const first = ((step - 1) % this.stepsPerEpoch) * batchSize;
    return this.order.rows.slice(first, first + batchSize);
  }

  learningRate(step: number): number {
    const rising = Math.round(this.settings.warmup * this.steps);
    return this.settings.lr * (step <= rising ? step / rising : (this.steps - step + 1) / (this.steps - rising));
  }
}
