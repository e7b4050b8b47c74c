// Cases for the ops that take a row at a time.

import { range } from '../../numbers';
import { sumColumns } from '../../ops/columns';
import { crossEntropy } from '../../ops/cross-entropy';
import { argmax, sample } from '../../ops/decoding';
import { embedding } from '../../ops/embedding';
import { hingeCosine } from '../../ops/hinge-cosine';
import { layerNorm } from '../../ops/layernorm';
import { softmax } from '../../ops/softmax';
import type { Case, Fill } from '../case';
import { add, constant, dot, exp, logSoftmax, mean, mul, pow, relu, sub, sum } from '../scalar';
import { DROPOUT, dropped, type Size } from './elementwise';

const wide: Fill = (noise) => 3 * noise;

export function layerNormCase(shape: Size, { fused = false, fill }: { fused?: boolean; fill?: Fill } = {}): Case {
  const eps = 1e-5;
  const vector = { shape: [shape[1]], f32: true };
  return {
    name: `layerNorm ${shape}${fused ? ' with dropout and a residual' : ''}`,
    inputs: [{ shape, fill }, vector, vector, ...(fused ? [{ shape, f32: true }] : [])],
    run: (x, weight, bias, residual) =>
      layerNorm(x, weight, bias, { eps, residual, dropout: fused ? DROPOUT : undefined }),
    want: (x, weight, bias, residual) => (i) => {
      const row = fused ? residual.row(i).map((value, j) => add(value, dropped(x, i, j))) : x.row(i);
      const centre = mean(row);
      const centred = row.map((value) => sub(value, centre));
      const scale = pow(add(mul(dot(centred, centred), 1 / x.width), eps), -0.5);
      return (j) => add(mul(mul(centred[j], scale), weight.at(0, j)), bias.at(0, j));
    },
  };
}

export const softmaxCase = (shape: Size, fill = wide): Case => ({
  name: `softmax ${shape}`,
  inputs: [{ shape, fill }],
  run: softmax,
  want: (x) => (i) => {
    const logarithm = logSoftmax(x.row(i));
    return (j) => exp(logarithm(j));
  },
});

export function crossEntropyCase(shape: Size, fill = wide): Case {
  const [rows, width] = shape;
  const labels = range(rows).map((row) => (width - 1 + 7 * row) % width);
  // The loss depends on every row that has a weight, and the definition can afford only so many. The kernel skips none.
  const every = Math.ceil((rows * width) / 2 ** 17);
  const weighted = range(rows).filter((row) => (rows - 1 - row) % every === 0);
  const weights = Array<number>(rows).fill(0);
  for (const row of weighted) weights[row] = Math.fround((1 + (row % 3)) / weighted.length);
  return {
    name: `crossEntropy ${shape}`,
    inputs: [{ shape, fill }],
    run: (x) => crossEntropy(x, labels, weights),
    want: (x) => () => () => sum(weighted.map((i) => mul(logSoftmax(x.row(i))(labels[i]), -weights[i]))),
  };
}

export function embeddingCase([rows, width]: Size, words = 67): Case {
  const [ids, kinds] = [range(rows).map((row) => (row * row + 2 * row) % words), range(rows).map((row) => row % 2)];
  const paddingId = 3;
  return {
    name: `embedding ${rows} rows of ${width}`,
    inputs: [{ shape: [words, width] }, { shape: [2, width] }],
    run: (a, b) => embedding({ table: a, ids, paddingId }, { table: b, ids: kinds }),
    want: (a, b) => (i) => (j) =>
      add(ids[i] === paddingId ? a.at(ids[i], j).value : a.at(ids[i], j), b.at(kinds[i], j)),
  };
}

export function hingeCosineCase([pairs, width]: Size): Case {
  const agree = range(pairs).map((pair) => pair % 3 === 0);
  return {
    name: `hingeCosine ${pairs} pairs of ${width}`,
    inputs: [{ shape: [2 * pairs, width] }],
    run: (x) => hingeCosine(x, agree),
    want: (x) => () => () => {
      const terms = agree.map((agrees, i) => {
        const [u, v] = [x.row(2 * i), x.row(2 * i + 1)];
        const distance = sub(1, mul(dot(u, v), pow(mul(dot(u, u), dot(v, v)), -0.5)));
        return agrees ? distance : relu(sub(1, distance));
      });
      return mean(terms);
    },
  };
}

export const biasGradientCase = (shape: Size): Case => ({
  name: `bias gradient ${shape}`,
  inputs: [{ shape }],
  forwardOnly: true,
  run(dy) {
    const grad = dy.like([dy.width], 'f32');
    sumColumns(dy, { grad, accumulate: false });
    return grad;
  },
  want: (dy) => () => (column) => sum(dy.column(column)),
});

export const argmaxCase = (shape: Size): Case => ({
  name: `argmax ${shape}`,
  inputs: [{ shape, f32: true }],
  forwardOnly: true,
  run: (x) => argmax(x),
  want:
    ({ values, width }) =>
    () =>
    (i) => {
      const row = values.subarray(i * width, (i + 1) * width);
      return constant(row.indexOf(row.reduce((a, b) => Math.max(a, b))));
    },
});

/** One column of each row stands far out, so top-k and top-p must both end on it. */
export function sampleCase(shape: Size): Case {
  const [rows, width] = shape;
  const winner = (row: number) => (7 * row + 5) % width;
  return {
    name: `sample ${shape}`,
    inputs: [{ shape, f32: true, fill: (noise, i) => (i % width === winner(Math.floor(i / width)) ? 6 : noise) }],
    forwardOnly: true,
    run: (x) => sample(x, range(rows), { temperature: 1, topK: 40, topP: 0.5 }),
    want: () => () => (row) => constant(winner(row)),
  };
}
