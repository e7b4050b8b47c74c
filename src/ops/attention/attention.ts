import { BOOLEAN, COUNT, check, checkOptions, having } from '../../arguments';
import { gradientOf, isRecorded, record } from '../../autograd/tape';
import { FLOATS, type Tensor } from '../../autograd/tensor';
import { sum } from '../../numbers';
import { sumColumns } from '../columns';
import { DROPOUT, type Dropout, dropoutParams, writeGradient } from '../combine';
import { assertShapes, launch, present, rowsOf } from '../launch';
import { bindRelative, type RelativeTerms } from './relative';
import { runsOf, type Sequences } from './sequences';
import { type AttentionProblem, attentionVariants, type Pass } from './variant';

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

function choose(problem: AttentionProblem, sequences: Sequences) {
  for (const variant of attentionVariants) {
    const tileOffsets = sequences.tileOffsets.get(variant.tileFor(problem.qkv.device) ?? 0);
    const settings = tileOffsets && variant.settingsFor(problem);
    if (settings) return { variant, settings, tileOffsets };
  }
  throw new RangeError("attention: the sequences were packed before the device's kernels changed. Pack them again");
}

/** Self-attention within each sequence. `qkv` is [tokens, 3 · hidden], and the result [tokens, hidden]. */
export function attention(qkv: Tensor, sequences: Sequences, options: AttentionOptions): Tensor {
  check('attention', 'qkv', qkv, FLOATS);
  check('attention', 'the sequences', sequences, SEQUENCES);
  checkOptions('attention', options, OPTIONS);
  const { heads, causal = false, dropout, relative } = options;
  const { device } = qkv;
  const { lengths, offsets, tiles, firstSegment = 0 } = sequences;
  const [tokens, headSize] = [offsets[lengths.length], qkv.width / 3 / heads];
  const agrees = qkv.shape.length === 2 && qkv.shape[0] === tokens && Number.isInteger(headSize);
  assertShapes('attention', agrees, `qkv must be [${tokens}, 3 · ${heads} heads · head size]`, { qkv });

  const { variant, settings, tileOffsets } = choose({ qkv, headSize, relative: Boolean(relative) }, sequences);
  const { distances, terms } = (relative && bindRelative(qkv, sequences, relative)) ?? {};
  const byToken = (value?: Tensor) => value?.view([tokens, value.size / tokens]);
  const run = (pass: Pass) => {
    const split = { qkv, distances: byToken(distances), ...pass.tensors };
    for (const { from, to, tokens } of runsOf(device, sequences, present(Object.values(split)))) {
      const pairs = sum(lengths.slice(from, to).map((length) => length ** 2)) / (causal ? 2 : 1);
      launch(device, pass.kernel, (tileOffsets[to] - tileOffsets[from]) * heads * (pass.groups ?? 1), {
        settings: [
          { HEAD_SIZE: headSize, CAUSAL: causal, DROPOUT: Boolean(dropout?.rate) },
          settings,
          pass.settings ?? {},
        ],
        tensors: { tiles, terms, ...rowsOf(split, tokens) },
        params: {
          heads,
          first: tokens.first,
          first_tile: tileOffsets[from],
          first_segment: firstSegment + tokens.first,
          ...dropoutParams(dropout),
        },
        shape: qkv.shape,
        flops: 2 * pass.matmuls * heads * headSize * pairs,
      });
    }
  };

  const inputs = [qkv, distances, terms];
  const y = qkv.like([tokens, qkv.width / 3]);
  const stats = isRecorded(...inputs) ? qkv.like([tokens, heads, 3], 'f32') : undefined;
  run(variant.forward({ y, stats }));
  return record(y, inputs, (dy) => {
    const dterms = terms?.like([tokens, terms.size]);
    const withKeys = (ddistances?: Tensor) =>
      writeGradient(qkv, (dqkv) =>
        variant.backward({ y, stats, dy, dqkv, dterms, ddistances: byToken(ddistances) }).forEach(run),
      );
    if (distances?.requiresGrad) writeGradient(distances, withKeys);
    else withKeys();
    if (dterms && terms?.requiresGrad) sumColumns(dterms, gradientOf(terms));
  });
}
