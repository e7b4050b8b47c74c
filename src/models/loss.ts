import type { Tensor } from '../autograd/tensor';
import type { Random } from '../nn/random';
import { crossEntropy } from '../ops/cross-entropy';
import { choicesOf, maskedLogits } from './constraint';
import type { Backbone, Head, Tokens } from './model';

export interface Labelled extends Tokens {
  /** For each token, the label that its logits are scored against, if any. */
  labels: (number | undefined)[];
}

/**
 * The mean cross-entropy over the labelled tokens. The head, and most of the last layer, run on those alone.
 * With `allowed`, which has a list for each of them, a label competes only with the tokens in its list.
 */
export function languageLoss(
  backbone: Backbone,
  head: Head,
  batch: Labelled[],
  random?: Random,
  allowed?: number[][],
): Tensor {
  const labels = batch.flatMap((sequence) => sequence.labels);
  const rows = labels.flatMap((label, row) => (label === undefined ? [] : row));
  const wanted = labels.filter((label) => label !== undefined);
  const states = backbone(batch, { rows, random });
  if (!allowed) return crossEntropy(head(states), wanted);
  const choices = choicesOf(
    head,
    states,
    wanted.map((label, i) => [label, ...allowed[i]]),
  );
  return crossEntropy(
    maskedLogits(choices),
    choices.candidates.map(([label]) => label),
  );
}
