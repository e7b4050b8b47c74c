// One optimizer step.

import { COUNT, check, FUNCTION, having, instanceOf, listOf, NOT_NEGATIVE } from '../arguments';
import { backward, scope } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import { AdamW } from '../nn/adamw';
import { sum } from '../numbers';
import { add, scale } from '../ops/core/elementwise';
import { splitByTokens } from '../text/batches';
import type { Example } from './task';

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
  check('takeStep', 'the optimizer', optimizer, instanceOf(AdamW, 'an AdamW'));
  check('takeStep', 'the batch', batch, listOf(having('an example, with tokens and terms', 'tokens', 'terms')));
  check('takeStep', 'the loss', lossOf, FUNCTION);
  check('takeStep', 'the learning rate', lr, NOT_NEGATIVE);
  check('takeStep', 'maxTokens', maxTokens, COUNT);
  const { lossScale } = optimizer;
  const [[loss], status] = await scope(lossScale.device, () => {
    const total = accumulate(batch, lossOf, maxTokens, lossScale);
    optimizer.step(lr);
    return Promise.all([total.read(), optimizer.status()]);
  });
  return { loss, gradNorm: status.norm, lossScale: status.lossScale, skipped: status.skipped !== 0 };
}
