// The verbalizer: a classifier that starts as the masked-LM head's choice among "better", "worse" and "same", so that an
// encoder can answer the prompt before it has been trained.

import { noGrad } from '../../autograd/tape';
import { type Tensor, tensor } from '../../autograd/tensor';
import { InputError } from '../../errors';
import type { Model } from '../../models/model';
import type { Parameters } from '../../nn/parameters';
import { combineInto } from '../../ops/combine';
import { selectRows } from '../../ops/embedding';
import { matmul } from '../../ops/matmul/matmul';

/** `words` has the token ids of each label. `features` are the states that the classifier reads, side by side. */
export function verbalizer(
  parameters: Parameters,
  { maskedLm }: Model,
  words: number[][],
  features: readonly ('cls' | 'mask')[],
) {
  if (!maskedLm) throw new InputError('The verbalizer needs a masked-LM head. Use --set head=linear.');
  const { device } = parameters;
  const { embeddings, addTransform } = maskedLm;

  /** A label's weights for [MASK] are its word's embedding, less the mean of the three. Those for [CLS] are zero. */
  function initialize(classifierWeight: Tensor): void {
    // A word that the vocabulary splits stands for the mean of its tokens.
    const coefficients = (label: number) =>
      words.flatMap((ids, word) => ids.map(() => (Number(word === label) - 1 / words.length) / ids.length));
    const rows = words.flatMap((_, label) =>
      features.map((feature) => coefficients(label).map((value) => (feature === 'mask' ? value : 0))),
    );
    noGrad(device, () => {
      const mixing = tensor(device, rows.flat(), [rows.length, rows[0].length]);
      combineInto(classifierWeight, matmul(mixing, selectRows(embeddings, words.flat())));
    });
  }

  return { transform: parameters.pretrained(addTransform), initialize };
}
