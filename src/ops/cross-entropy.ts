import { check, listOf, NUMBER } from '../arguments';
import { record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { totalOf } from './columns';
import { writeGradient } from './combine';
import { assertIndices, IDS } from './embedding';
import { assertShapes, launchRows } from './launch';

/** Each row's term of `crossEntropy`, and the tensors that its gradient needs. Off the tape. */
export function crossEntropyTerms(logits: Tensor, labels: readonly number[], rowWeights?: readonly number[]) {
  check('crossEntropy', 'the logits', logits, FLOATS);
  check('crossEntropy', 'the labels', labels, IDS);
  const weights = rowWeights ?? Array<number>(labels.length).fill(1 / labels.length);
  check('crossEntropy', 'the weights', Array.from(weights), listOf(NUMBER));
  const { device, width, size } = logits;
  const rows = labels.length;
  const agrees = logits.shape.length === 2 && logits.shape[0] === rows && weights.length === rows;
  assertShapes('crossEntropy', agrees, `there must be a row for each of ${rows} labels and ${weights.length} weights`, {
    logits,
  });
  assertIndices('crossEntropy', labels, width);

  const shared = {
    x: logits,
    labels: tensor(device, labels, [rows], 'u32'),
    weights: tensor(device, weights),
    stats: logits.like([rows, 2], 'f32'),
  };
  const terms = shared.weights.like();
  launchRows('loss/cross-entropy', width, { ...shared, terms }, { flops: 4 * size });
  return { terms, shared };
}

/** Σ weight · -log softmax(logits)[label] over the rows. By default that is their mean. */
export function crossEntropy(logits: Tensor, labels: readonly number[], rowWeights?: readonly number[]): Tensor {
  const { terms, shared } = crossEntropyTerms(logits, labels, rowWeights);
  const { width, size } = logits;
  return record(totalOf(terms), [logits], (upstream) =>
    writeGradient(logits, (dx) =>
      launchRows('loss/cross-entropy-backward', width, { ...shared, dx }, { tensors: { upstream }, flops: 5 * size }),
    ),
  );
}
