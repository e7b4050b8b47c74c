// Every op at sizes off every tile edge. src/bench/case.ts says what a case is.

import { adamwCase } from '../../src/bench/cases/adamw';
import { attentionCase, cachedAttentionCase, relativeAttentionCase } from '../../src/bench/cases/attention';
import { crfCase, viterbiCase } from '../../src/bench/cases/crf';
import { addCase, DROPOUT, dropped, geluCase } from '../../src/bench/cases/elementwise';
import { rmsNormCase, rotaryCase, swigluCase } from '../../src/bench/cases/llama';
import { feedForwardCase, matmulCase } from '../../src/bench/cases/matmul';
import {
  argmaxCase,
  crossEntropyCase,
  embeddingCase,
  hingeCosineCase,
  layerNormCase,
  sampleCase,
  softmaxCase,
} from '../../src/bench/cases/rows';
import * as scalar from '../../src/bench/scalar';
import { cast, dropout } from '../../src/ops/combine';
import { add, scale } from '../../src/ops/core/elementwise';
import { reshape } from '../../src/ops/core/movement';

/** The last two have widths that are multiples of 4, which take the vector paths. */
const MATRICES = [
  [1, 1],
  [3, 769],
  [63, 65],
  [65, 3],
  [769, 63],
  [65, 64],
  [3, 772],
];
const SHAPES = [
  [1, 1, 1],
  [3, 65, 769],
  [65, 63, 3],
  [769, 3, 63],
  [63, 769, 1],
  [132, 68, 36],
  [8, 12, 772],
  // Whole strips, which are copied rather than packed.
  [64, 128, 192],
];

export const MATMUL_CASES = [
  ...['nn', 'nt', 'tn'].flatMap((form) => SHAPES.map((shape) => matmulCase(form, shape))),
  matmulCase('nt', [65, 63, 769], { bias: true, activation: 'gelu', residual: true }),
  matmulCase('nn', [64, 68, 520], { bias: true, activation: 'gelu_tanh' }),
  matmulCase('tn', [64, 68, 36], { residual: true }),
  matmulCase('tn', [64, 64, 37]),
  matmulCase('nn', [31, 9, 4099], { bias: true }),
  matmulCase('nt', [72, 136, 200], { bias: true }),
  matmulCase('nn', [72, 136, 200], { bias: true }),
  ...[false, true].map((reused) => feedForwardCase([37, 24, 40], reused)),
  // Whole panels, which get their epilogue in the last of several passes; then few enough sums to split K.
  matmulCase('nt', [37, 128, 160], { bias: true, residual: true }),
  matmulCase('nn', [37, 128, 8], { bias: true, activation: 'gelu', residual: true }),
  matmulCase('nn', [1, 136, 256], { bias: true, activation: 'gelu' }),
  matmulCase('nt', [7, 128, 256], { bias: true, activation: 'gelu' }),
];

const combinedCase = (shape) => ({
  name: `scale, dropout, cast and reshape, with one input used twice ${shape}`,
  inputs: [{ shape }],
  run: (x) => reshape(cast(add(scale(x, -2.5), dropout(x, DROPOUT)), 'f32'), [x.size]),
  want: (x) => () => (index) => {
    const [i, j] = [Math.floor(index / x.width), index % x.width];
    return scalar.add(scalar.mul(x.at(i, j), -2.5), dropped(x, i, j));
  },
});

const noted = (note, one) => ({ ...one, name: `${one.name} ${note}` });
const extreme = (noise) => 10_000 * Math.sign(noise);
/** Queries and keys of ±100 in one dimension of 1, so that scores are exactly ±10,000. */
const extremeScores = (noise, i) => (i % 3 < 2 ? 100 * Math.sign(noise) : noise);

export const OTHER_CASES = [
  ...MATRICES.flatMap((shape) => [
    addCase(shape),
    combinedCase(shape),
    geluCase(shape, 'gelu'),
    geluCase(shape, 'gelu_tanh'),
    layerNormCase(shape),
    layerNormCase(shape, { fused: true }),
    softmaxCase(shape),
    crossEntropyCase(shape),
    embeddingCase(shape),
    hingeCosineCase(shape),
  ]),
  attentionCase([1, 3, 63, 65], { heads: 2, size: 16 }),
  attentionCase([65, 1, 3, 63], { heads: 2, size: 16, causal: true, dropout: DROPOUT }),
  attentionCase([3, 33], { heads: 3, size: 3, dropout: DROPOUT }),
  attentionCase([9, 3], { heads: 1, size: 64 }),
  // More than two of FlashAttention's blocks and tiles.
  attentionCase([131], { heads: 1, size: 16, dropout: DROPOUT }),
  attentionCase([131], { heads: 1, size: 32, causal: true }),
  relativeAttentionCase([1, 3, 33, 9], { heads: 2, size: 16, dropout: DROPOUT }),
  relativeAttentionCase([65, 63], { heads: 2, size: 3 }),
  cachedAttentionCase(3, 65, { heads: 2, size: 16 }),
  cachedAttentionCase(1, 131, { heads: 2, size: 3 }),
  cachedAttentionCase(2, 3, { heads: 1, size: 131 }),
  ...[
    [63, 65],
    [3, 772],
  ].flatMap((shape) => [rmsNormCase(shape), swigluCase(shape), sampleCase(shape)]),
  rotaryCase([63, 6, 2, 16]),
  rotaryCase([3, 3, 3, 6]),
  argmaxCase([3, 769]),
  crfCase([1, 3, 65, ...Array(33).fill(2)], 7),
  viterbiCase([1, 3, 65, ...Array(33).fill(2)], 7),
  adamwCase([63, 65]),

  noted('on constant rows', layerNormCase([3, 769], { fill: (_, i) => [7.3, -1000.1, 0][Math.floor(i / 769)] })),
  noted('with one channel at 800', layerNormCase([3, 768], { fill: (noise, i) => (i % 768 ? noise : 800) })),
  ...[softmaxCase, crossEntropyCase].map((make) => noted('at ±10,000', make([3, 65], extreme))),
  noted('with scores of ±10,000', attentionCase([3, 65], { heads: 1, size: 1 }, extremeScores)),
  noted(
    'at ±200',
    swigluCase([3, 65], (noise) => 200 * Math.sign(noise)),
  ),
  ...['gelu', 'gelu_tanh'].map((activation) =>
    noted(
      'at ±50',
      geluCase([3, 65], activation, (noise) => 50 * Math.sign(noise)),
    ),
  ),
];
