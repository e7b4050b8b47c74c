import { BOOLEAN, COUNT, check, checkOptions, having } from '../../arguments';
import { gradientOf, isRecorded, record } from '../../autograd/tape';
import { FLOATS, type Tensor } from '../../autograd/tensor';
import { DROPOUT, type Dropout, writeGradient } from '../combine';
import { assertShapes } from '../launch';
import { runPass } from './passes';
import { type RelativeTerms, withPositions } from './relative';
import type { Sequences } from './sequences';
import { attentionVariant, type Pass } from './variant';

export interface AttentionOptions {
  heads: number;
  /** A token attends only to itself and to earlier ones. */
  causal?: boolean;
  dropout?: Dropout;
  relative?: RelativeTerms;
}

const SEQUENCES = having('what packSequences returns', 'lengths', 'tiles');
const OPTIONS = {
  heads: COUNT,
  causal: BOOLEAN,
  dropout: DROPOUT,
  relative: having('relative terms', 'keys', 'biases', 'segmentKeys'),
};

/** Self-attention within each sequence. It is given qkv as [tokens, 3 · hidden], and the result [tokens, hidden]. */
export function attention(given: Tensor, sequences: Sequences, options: AttentionOptions): Tensor {
  check('attention', 'qkv', given, FLOATS);
  check('attention', 'the sequences', sequences, SEQUENCES);
  checkOptions('attention', options, OPTIONS);
  const { heads, causal = false, dropout, relative } = options;
  const [tokens, headSize] = [sequences.offsets[sequences.lengths.length], given.width / 3 / heads];
  const agrees = given.shape.length === 2 && given.shape[0] === tokens && Number.isInteger(headSize);
  assertShapes('attention', agrees, `qkv must be [${tokens}, 3 · ${heads} heads · head size]`, { qkv: given });

  const { device, dtype } = given;
  const layout = { device, dtype, qkv: given, headSize, sequences, heads, causal, dropout };
  const variant = attentionVariant(layout);
  const run = (pass: Pass) => runPass(layout, variant.tileFor(device) as number, pass);
  const { qkv, bias } = relative ? withPositions(layout, relative) : { qkv: given, bias: undefined };
  const y = qkv.like([tokens, qkv.width / 3]);
  const stats = isRecorded(qkv, bias) ? qkv.like([tokens, heads, 3], 'f32') : undefined;
  run(variant.forward(layout, { qkv, bias, y, stats }));
  return record(y, [qkv, bias], (dy) => {
    const dbias = bias?.requiresGrad ? gradientOf(bias).grad : undefined;
    // The kernels skip the pairs that cannot see each other.
    if (causal) dbias?.clear();
    writeGradient(qkv, (dqkv) => variant.backward(layout, { qkv, bias, y, stats, dy, dqkv, dbias }).forEach(run));
  });
}
