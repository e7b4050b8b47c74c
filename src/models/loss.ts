import type { Tensor } from '../autograd/tensor';
import type { Random } from '../nn/random';
import { crossEntropy } from '../ops/cross-entropy';
import type { Body, Head, Tokens } from './model';

export interface Labelled extends Tokens {
  /** For each token, the label that its logits are scored against, if any. */
  labels: (number | undefined)[];
}

/** The mean cross-entropy over the labelled tokens. The head, and most of the last layer, run on those alone. */
export function languageLoss(body: Body, head: Head, batch: Labelled[], random?: Random): Tensor {
  const labels = batch.flatMap((sequence) => sequence.labels);
  const rows = labels.flatMap((label, row) => (label === undefined ? [] : row));
  return crossEntropy(
    head(body(batch, { rows, random })),
    labels.filter((label) => label !== undefined),
  );
}
