// Every op at sizes off every tile edge. test/support/check.ts says what a case is.

import { range, sum as total } from '../../src/numbers';
import { attention, packSequences } from '../../src/ops/attention';
import { add, cast, dropout, reshape, scale } from '../../src/ops/combine';
import { crossEntropy } from '../../src/ops/cross-entropy';
import { embedding } from '../../src/ops/embedding';
import { gelu } from '../../src/ops/gelu';
import { hingeCosine } from '../../src/ops/hinge-cosine';
import { layerNorm } from '../../src/ops/layernorm';
import { matmul } from '../../src/ops/matmul';
import { softmax } from '../../src/ops/softmax';
import * as host from '../support/host';
import * as scalar from '../support/scalar';

const MASK = { rate: 0.3, key: 0x9e3779b9 };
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
const PRODUCTS = [
  [1, 1, 1],
  [3, 65, 769],
  [65, 63, 3],
  [769, 3, 63],
  [63, 769, 1],
  [132, 68, 36],
  [8, 12, 772],
];

const describe = (options) =>
  Object.entries(options)
    .filter(([, value]) => value)
    .map(([key, value]) => (typeof value === 'string' ? value : key))
    .join(' ');

export function matmulCase(form, [m, n, k], { bias, activation, residual } = {}) {
  const small = (noise) => noise / Math.sqrt(k);
  const extras = [...(bias ? [{ shape: [n], f32: true }] : []), ...(residual ? [{ shape: [m, n], f32: true }] : [])];
  return {
    name: `matmul.${form} ${m}x${n}x${k} ${describe({ bias, activation, residual })}`,
    inputs: [
      { shape: form[0] === 'n' ? [m, k] : [k, m] },
      { shape: form[1] === 'n' ? [k, n] : [n, k], fill: small },
      ...extras,
    ],
    run: (a, b, ...rest) =>
      matmul(a, b, { form, activation, bias: bias && rest[0], residual: residual && rest.at(-1) }),
    want: (a, b, ...rest) =>
      host.each(host.product(a, b, form), (sum, i, j) => {
        const biased = bias ? scalar.add(sum, rest[0][j]) : sum;
        return scalar.add(activation ? host.ACTIVATIONS[activation](biased) : biased, residual ? rest.at(-1)[i][j] : 0);
      }),
  };
}

export const MATMUL_CASES = [
  ...['nn', 'nt', 'tn'].flatMap((form) => PRODUCTS.map((shape) => matmulCase(form, shape))),
  matmulCase('nt', [65, 63, 769], { bias: true, activation: 'gelu', residual: true }),
  matmulCase('nn', [64, 68, 520], { bias: true, activation: 'gelu_tanh' }),
  matmulCase('tn', [64, 68, 36], { residual: true }),
  matmulCase('nn', [31, 9, 4099], { bias: true }),
];

const elementwiseCases = (shape) => [
  {
    name: `add with dropout ${shape}`,
    inputs: [{ shape, f32: true }, { shape }],
    run: (a, b) => add(a, b, MASK),
    want: (a, b) => host.each(host.dropout(b, MASK), (value, i, j) => scalar.add(a[i][j], value)),
  },
  {
    name: `scale, dropout, cast and reshape, with one input used twice ${shape}`,
    inputs: [{ shape }],
    run: (x) => reshape(cast(add(scale(x, -2.5), dropout(x, MASK)), 'f32'), [x.size]),
    want: (x) => host.each(host.dropout(x, MASK), (value, i, j) => scalar.add(scalar.mul(x[i][j], -2.5), value)),
  },
  ...['gelu', 'gelu_tanh'].map((activation) => geluCase(activation, shape, (noise) => 3 * noise)),
];

function geluCase(activation, shape, fill, note = '') {
  return {
    name: `${activation} ${shape}${note}`,
    inputs: [{ shape, fill }],
    run: (x) => gelu(x, activation),
    want: (x) => host.each(x, host.ACTIVATIONS[activation]),
  };
}

export function layerNormCase(shape, { fused, fill, note = '', tolerance } = {}) {
  const eps = 1e-5;
  const vector = { shape: [shape[1]], f32: true };
  return {
    name: `layerNorm ${shape}${fused ? ' with dropout and a residual' : ''}${note}`,
    tolerance,
    inputs: [{ shape, fill }, vector, vector, ...(fused ? [{ shape, f32: true }] : [])],
    run: (x, weight, bias, residual) => layerNorm(x, weight, bias, { eps, residual, mask: fused && MASK }),
    want: (x, weight, bias, residual) => {
      const joined = fused ? host.each(host.dropout(x, MASK), (value, i, j) => scalar.add(value, residual[i][j])) : x;
      return joined.map((row) => host.layerNorm(row, weight, bias, eps));
    },
  };
}

function softmaxCases(shape, fill = (noise) => 3 * noise, note = '') {
  const [rows, width] = shape;
  const labels = range(rows).map((row) => (width - 1 + 7 * row) % width);
  const weights = range(rows).map((row) => Math.fround((1 + (row % 3)) / rows));
  return [
    { name: `softmax ${shape}${note}`, inputs: [{ shape, fill }], run: softmax, want: (x) => x.map(host.softmax) },
    {
      name: `crossEntropy ${shape}${note}`,
      inputs: [{ shape, fill }],
      run: (x) => crossEntropy(x, labels, weights),
      want: (x) =>
        scalar.dot(
          x.map((row, i) => host.logSoftmax(row)[labels[i]]),
          weights.map((weight) => -weight),
        ),
    },
  ];
}

function embeddingCase([rows, width]) {
  const [words, kinds] = [range(rows).map((row) => (row * row + 2 * row) % 67), range(rows).map((row) => row % 2)];
  return {
    name: `embedding ${rows} rows of ${width}`,
    inputs: [{ shape: [67, width] }, { shape: [2, width] }],
    run: (a, b) => embedding({ table: a, ids: words, paddingId: 3 }, { table: b, ids: kinds }),
    want: (a, b) =>
      words.map((id, row) =>
        (id === 3 ? host.frozen(a[id]) : a[id]).map((value, j) => scalar.add(value, b[kinds[row]][j])),
      ),
  };
}

function hingeCosineCase([pairs, width]) {
  const agree = range(pairs).map((pair) => pair % 3 === 0);
  return {
    name: `hingeCosine ${pairs} pairs of ${width}`,
    inputs: [{ shape: [2 * pairs, width] }],
    run: (x) => hingeCosine(x, agree),
    want: (x) => host.hingeCosine(x, agree),
  };
}

export function attentionCase(lengths, heads, size, { causal, mask, fill, note = '' } = {}) {
  return {
    name: `attention over ${lengths}, ${heads} heads of ${size} ${describe({ causal, mask })}${note}`,
    inputs: [{ shape: [total(lengths), 3 * heads * size], fill }],
    run: (qkv) => attention(qkv, packSequences(qkv.device, lengths), { heads, causal, mask }),
    want: (qkv) => host.attention(qkv, lengths, { heads, causal, mask }),
  };
}

/** XLNet's attention. Two distances more than the longest sequence needs lie unused at each end. */
export function relativeAttentionCase(lengths, heads, size, mask) {
  const [hidden, tokens] = [heads * size, total(lengths)];
  const segments = range(tokens).map((token) => (token >> 1) % 3);
  const small = (noise) => noise / 2;
  return {
    name: `relative attention over ${lengths}, ${heads} heads of ${size} ${describe({ mask })}`,
    inputs: [
      { shape: [tokens, 3 * hidden], fill: small },
      { shape: [2 * Math.max(...lengths) + 3, hidden], fill: small },
      { shape: [3, hidden], f32: true, fill: small },
      { shape: [2, hidden], f32: true, fill: small },
    ],
    run: (qkv, keys, biases, segmentKeys) => {
      const relative = { keys, biases, segmentKeys, segments: qkv.like([tokens], 'u32').write(segments) };
      return attention(qkv, packSequences(qkv.device, lengths), { heads, mask, relative });
    },
    want: (qkv, keys, biases, segmentKeys) =>
      host.attention(qkv, lengths, { heads, mask, relative: { keys, biases, segmentKeys, segments } }),
  };
}

const extreme = (noise) => 10_000 * Math.sign(noise);
/** Queries and keys of ±100 in one dimension of 1, so that scores are exactly ±10,000. */
const extremeScores = (noise, i) => (i % 3 < 2 ? 100 * Math.sign(noise) : noise);

export const OTHER_CASES = [
  ...MATRICES.flatMap((shape) => [
    ...elementwiseCases(shape),
    layerNormCase(shape),
    layerNormCase(shape, { fused: true }),
    ...softmaxCases(shape),
    embeddingCase(shape),
    hingeCosineCase(shape),
  ]),
  attentionCase([1, 3, 63, 65], 2, 16),
  attentionCase([65, 1, 3, 63], 2, 16, { causal: true, mask: MASK }),
  attentionCase([3, 33], 3, 3, { mask: MASK }),
  attentionCase([9, 3], 1, 64),
  relativeAttentionCase([1, 3, 33, 9], 2, 16, MASK),
  relativeAttentionCase([65, 63], 2, 3),

  layerNormCase([3, 769], { note: ' on constant rows', fill: (_, i) => [7.3, -1000.1, 0][Math.floor(i / 769)] }),
  layerNormCase([3, 768], { note: ' with one channel at 800', fill: (noise, i) => (i % 768 ? noise : 800) }),
  ...softmaxCases([3, 65], extreme, ' at ±10,000'),
  attentionCase([3, 65], 1, 1, { fill: extremeScores, note: ' with scores of ±10,000' }),
  ...['gelu', 'gelu_tanh'].map((activation) =>
    geluCase(activation, [3, 65], (noise) => 50 * Math.sign(noise), ' at ±50'),
  ),
];
