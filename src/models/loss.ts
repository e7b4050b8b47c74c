import { scope } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import type { Device } from '../gpu/device';
import type { Random } from '../nn/random';
import { sum } from '../numbers';
import { crossEntropy, crossEntropyTerms } from '../ops/cross-entropy';
import { notFinite } from '../ops/decoding';
import { splitByTokens } from '../text/batches';
import { choicesOf, maskedLogits } from './constraint';
import type { Backbone, Head, Tokens } from './model';

export interface Labelled extends Tokens {
  /** For each token, the label that its logits are scored against, if any. */
  labels: (number | undefined)[];
}

function labelledIn(batch: Labelled[]) {
  const labels = batch.flatMap((sequence) => sequence.labels);
  const rows = labels.flatMap((label, row) => (label === undefined ? [] : row));
  return { rows, wanted: labels.filter((label) => label !== undefined) };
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
  const { rows, wanted } = labelledIn(batch);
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

/** Each sequence's cross-entropy, summed over its labelled tokens, of which it must have one. */
export async function lossesOf(
  backbone: Backbone,
  head: Head,
  device: Device,
  sequences: Labelled[],
  maxTokens: number,
): Promise<number[]> {
  const losses: number[] = [];
  for (const batch of splitByTokens(sequences, ({ ids }) => ids.length, maxTokens)) {
    const { rows, wanted } = labelledIn(batch);
    const terms = Array.from(
      await scope(device, () =>
        crossEntropyTerms(
          head(backbone(batch, { rows })),
          wanted,
          wanted.map(() => 1),
        ).terms.read(),
      ),
    );
    if (!terms.every(Number.isFinite)) throw notFinite();
    for (const sequence of batch) losses.push(sum(terms.splice(0, labelledIn([sequence]).rows.length)));
  }
  return losses;
}
