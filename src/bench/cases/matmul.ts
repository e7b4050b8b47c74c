import type { Activation } from '../../ops/gelu';
import { type Form, matmul } from '../../ops/matmul';
import { type Case, describe } from '../case';
import { add, dot } from '../scalar';
import { ACTIVATIONS } from './elementwise';

export type ProductShape = readonly [m: number, n: number, k: number];

interface Epilogue {
  bias?: boolean;
  activation?: Activation;
  residual?: boolean;
}

export function matmulCase(form: Form, [m, n, k]: ProductShape, { bias, activation, residual }: Epilogue = {}): Case {
  return {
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

export const forwardProduct = (form: Form, shape: ProductShape): Case => ({
  ...matmulCase(form, shape),
  forwardOnly: true,
});

/** The products of one RoBERTa-base layer: forward (nt), input gradient (nn), weight gradient (tn). */
export function modelShapes(form: Form, tokens = 1100): ProductShape[] {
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
