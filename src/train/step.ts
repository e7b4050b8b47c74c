// One optimizer step, and what decides its batch and its rate. Each depends only on the settings and the step's number.

import { backward, scope } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import type { AdamW } from '../nn/adamw';
import { Random } from '../nn/random';
import { ceilDiv, sum } from '../numbers';
import { add, scale } from '../ops/combine';
import { splitByTokens } from '../text/batches';
import type { TrainSettings } from './settings';
import type { Example } from './task';

export class Schedule<E> {
  readonly stepsPerEpoch: number;
  readonly steps: number;
  private order: { epoch: number; examples: E[] } | undefined;

  constructor(
    private readonly examples: E[],
    private readonly settings: TrainSettings,
  ) {
    const { batchSize, epochs = Number.POSITIVE_INFINITY, maxSteps = Number.POSITIVE_INFINITY } = settings;
    this.stepsPerEpoch = ceilDiv(examples.length, batchSize);
    this.steps = Math.min(epochs * this.stepsPerEpoch, maxSteps);
  }

  /** Steps and epochs count from 1. */
  epoch(step: number): number {
    return ceilDiv(step, this.stepsPerEpoch);
  }

  endsEpoch(step: number): boolean {
    return step > 0 && (step % this.stepsPerEpoch === 0 || step === this.steps);
  }

  batch(step: number): E[] {
    const { seed, batchSize } = this.settings;
    const epoch = this.epoch(step);
    if (this.order?.epoch !== epoch)
      this.order = { epoch, examples: new Random(seed, 'order', epoch).shuffled(this.examples) };
    const first = ((step - 1) % this.stepsPerEpoch) * batchSize;
    return this.order.examples.slice(first, first + batchSize);
  }

  rate(step: number): number {
    const rising = Math.round(this.settings.warmup * this.steps);
    return this.settings.lr * (step <= rising ? step / rising : (this.steps - step + 1) / (this.steps - rising));
  }
}

/** Adds the gradient of a batch's mean loss to the parameters, in parts of at most `maxTokens`, and returns that loss. */
export function accumulate<E extends Example>(
  batch: E[],
  lossOf: (part: E[]) => Tensor,
  maxTokens: number,
  lossScale: Tensor,
): Tensor {
  const termsOf = (examples: E[]) => sum(examples.map(({ terms }) => terms));
  const parts = [...splitByTokens(batch, ({ tokens }) => tokens, maxTokens)];
  const weighted = (part: E[]) =>
    parts.length > 1 ? scale(lossOf(part), termsOf(part) / termsOf(batch)) : lossOf(part);
  return parts.map((part) => backward(lossScale.device, () => weighted(part), lossScale)).reduce((a, b) => add(a, b));
}

export interface StepResult {
  loss: number;
  gradNorm: number;
  lossScale: number;
  /** Whether a gradient was not finite, so that no weight changed. */
  skipped: boolean;
}

/** The whole step is recorded by the time this returns. The promise is only for its figures. */
export async function takeStep<E extends Example>(
  optimizer: AdamW,
  batch: E[],
  lossOf: (part: E[]) => Tensor,
  lr: number,
  maxTokens: number,
): Promise<StepResult> {
  const { lossScale } = optimizer;
  const [[loss], status] = await scope(lossScale.device, () => {
    const total = accumulate(batch, lossOf, maxTokens, lossScale);
    optimizer.step(lr);
    return Promise.all([total.read(), optimizer.status()]);
  });
  return { loss, gradNorm: status.norm, lossScale: status.lossScale, skipped: status.skipped !== 0 };
}
