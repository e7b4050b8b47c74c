// The head of transformers' classes for sequence classification, under their names.

import type { Tensor } from '../autograd/tensor';
import { linear } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { offsetsOf } from '../numbers';
import { dropout } from '../ops/combine';
import { relu, tanh } from '../ops/core/elementwise';
import { type Checkpoint, finder } from './checkpoint';
import { labelsOf } from './labels';
import type { Architecture, Backbone, ForwardOptions, Tokens } from './model';

/** One row of f32 logits for each sequence. */
export type Classifier = (batch: readonly Tokens[], options?: ForwardOptions) => Tensor;

/** Declares the head's weights. `rate` replaces the configuration's dropout. */
export function addClassifier(
  parameters: Parameters,
  { classifier, hiddenSize, kind }: Architecture,
  backbone: Backbone,
  labels: number,
  rate?: number,
): Classifier {
  const { dense, last } = classifier;
  const [beforeDense, beforeOutput] = classifier.dropouts.map((own) => own && (rate ?? own));
  const hidden = dense && linear(parameters, dense.name, hiddenSize, hiddenSize);
  const output = linear(parameters, classifier.output, hiddenSize, labels, { bias: kind === 'encoder' });
  const activate = dense?.activation === 'relu' ? relu : tanh;
  const readToken = ({ ids }: Tokens) =>
    last
      ? Math.max(
          0,
          ids.findLastIndex((id) => id !== last.padding),
        )
      : 0;

  return (batch, options = {}) => {
    const { random } = options;
    const offsets = offsetsOf(batch.map(({ ids }) => ids.length));
    let x = backbone(batch, { ...options, rows: batch.map((sequence, i) => offsets[i] + readToken(sequence)) });
    if (hidden) x = activate(hidden(dropout(x, random?.dropout(beforeDense))));
    return output(dropout(x, random?.dropout(beforeOutput)), { dtype: 'f32' });
  };
}

/** Which of a head's weights start from the checkpoint's: all if that has the same labels, and otherwise any hidden layer it has. */
export function inheritedBy(checkpoint: Checkpoint, labels: readonly string[]): (name: string) => boolean {
  const { dense, output } = checkpoint.architecture.classifier;
  const same = JSON.stringify(labelsOf(checkpoint.config)?.labels) === JSON.stringify(labels);
  const find = finder(checkpoint);
  return (name) => {
    const layer = name.replace(/\.\w+$/, '');
    return layer === output ? same : layer === dense?.name && (same || Boolean(find(name)));
  };
}
