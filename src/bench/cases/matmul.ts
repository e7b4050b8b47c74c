import { BOOLEAN, COUNT, check, checkOptions, listOf, oneOf } from '../../arguments';
import { range } from '../../numbers';
import * as ops from '../../ops/core/elementwise';
import { slice } from '../../ops/core/movement';
import { ACTIVATION, type Activation } from '../../ops/gelu';
import { FORMS, type Form, matmul } from '../../ops/matmul/matmul';
import { type Case, describe } from '../case';
import { add, dot } from '../scalar';
import { ACTIVATIONS } from './elementwise';

export type MatmulShape = readonly [m: number, n: number, k: number];

interface Epilogue {
  bias?: boolean;
  activation?: Activation;
  residual?: boolean;
}

/** A matrix of `rows` rows, or one that is stored `transposed`, times a vector. */
function timesVector(matrix: Float32Array, rows: number, vector: ArrayLike<number>, transposed = false): Float64Array {
  const result = new Float64Array(rows);
  const width = transposed ? rows : vector.length;
  for (let line = 0, at = 0; at < matrix.length; line++) {
    for (let i = 0; i < width; i++, at++) {
      if (transposed) result[i] += matrix[at] * vector[line];
      else result[line] += matrix[at] * vector[i];
    }
  }
  return result;
}

export function matmulCase(form: Form, shape: MatmulShape, epilogue: Epilogue = {}): Case {
  check('matmulCase', 'the form', form, oneOf(FORMS));
  check('matmulCase', 'the shape', shape, listOf(COUNT));
  check('matmulCase', "the shape's length", shape.length, oneOf([3]));
  checkOptions('matmulCase', epilogue, { bias: BOOLEAN, activation: ACTIVATION, residual: BOOLEAN });
  const [[m, n, k], { bias, activation, residual }] = [shape, epilogue];
  // Freivalds's check: (A B) v = A (B v).
  const times: Case['times'] = (vector, a, b, ...rest) => {
    const [shift] = bias ? timesVector(rest[0], 1, vector) : [0];
    const added = residual && timesVector(rest[rest.length - 1], m, vector);
    const sums = timesVector(a, m, timesVector(b, k, vector, form[1] === 't'), form[0] === 't');
    return sums.map((sum, i) => sum + shift + (added ? added[i] : 0));
  };
  return {
    times: activation ? undefined : times,
    name: `matmul.${form} ${m}x${n}x${k} ${describe({ bias, activation, residual })}`.trim(),
    inputs: [
      { shape: form[0] === 'n' ? [m, k] : [k, m] },
      { shape: form[1] === 'n' ? [k, n] : [n, k], fill: (noise) => noise / Math.sqrt(k) },
      ...(bias ? [{ shape: [n], f32: true }] : []),
      ...(residual ? [{ shape: [m, n], f32: true }] : []),
    ],
    run: (a, b, ...rest) =>
      matmul(a, b, { form, activation, bias: bias ? rest[0] : undefined, residual: rest[Number(Boolean(bias))] }),
    want:
      (a, b, ...rest) =>
      (i) =>
      (j) => {
        const sum = dot(form[0] === 'n' ? a.row(i) : a.column(i), form[1] === 'n' ? b.column(j) : b.row(j));
        const biased = bias ? add(sum, rest[0].at(0, j)) : sum;
        return add(activation ? ACTIVATIONS[activation](biased) : biased, rest[Number(Boolean(bias))]?.at(i, j) ?? 0);
      },
  };
}

/** gelu(x Uᵀ) Vᵀ. If the hidden layer is `reused`, its first column is added too, so its gradient has two sources. */
export function feedForwardCase([m, n, k]: MatmulShape, reused: boolean): Case {
  const fill = (noise: number) => noise / Math.sqrt(k);
  return {
    name: `feed-forward ${m}x${n}x${k} ${describe({ reused })}`.trim(),
    inputs: [{ shape: [m, n] }, { shape: [k, n], fill }, { shape: [n, k], fill }],
    run(x, u, v) {
      const hidden = matmul(x, u, { form: 'nt', activation: 'gelu' });
      const y = matmul(hidden, v, { form: 'nt' });
      return reused ? ops.add(y, slice(hidden, 1, 0, 1)) : y;
    },
    want: (x, u, v) => (i) => {
      const hidden = range(k).map((j) => ACTIVATIONS.gelu(dot(x.row(i), u.row(j))));
      return (j) => add(dot(hidden, v.row(j)), reused ? hidden[0] : 0);
    },
  };
}

export const forwardMatmul = (form: Form, shape: MatmulShape): Case => ({
  ...matmulCase(form, shape),
  forwardOnly: true,
});

/** The matmuls of one RoBERTa-base layer: forward (nt), input gradient (nn), weight gradient (tn). */
export function modelShapes(form: Form, tokens = 1100): MatmulShape[] {
  const layers = [
    [768, 2304],
    [768, 768],
    [768, 3072],
    [3072, 768],
  ];
  return layers.map(
    ([inputs, outputs]) =>
      (({ nt: [tokens, outputs, inputs], nn: [tokens, inputs, outputs], tn: [outputs, inputs, tokens] }) as const)[
        form
      ],
  );
}
