// Cases for the ops that the Llama family adds.

import { tensor } from '../../autograd/tensor';
import { rotary } from '../../ops/attention/rotary';
import { rmsNorm } from '../../ops/layernorm';
import { swiglu } from '../../ops/swiglu';
import type { Case, Fill } from '../case';
import { add, dot, exp, mul, pow } from '../scalar';
import type { Size } from './elementwise';

export function rmsNormCase(shape: Size): Case {
  const eps = 1e-5;
  return {
    name: `rmsNorm ${shape}`,
    // Off centre, so that taking the mean away would show.
    inputs: [
      { shape, fill: (noise) => noise + 1 },
      { shape: [shape[1]], f32: true },
    ],
    run: (x, weight) => rmsNorm(x, weight, { eps }),
    want: (x, weight) => (i) => {
      const scale = pow(add(mul(dot(x.row(i), x.row(i)), 1 / x.width), eps), -0.5);
      return (j) => mul(mul(x.at(i, j), scale), weight.at(0, j));
    },
  };
}

/** The shape is the result's. */
export const swigluCase = ([rows, width]: Size, fill: Fill = (noise) => 3 * noise): Case => ({
  name: `swiglu ${[rows, width]}`,
  inputs: [{ shape: [rows, 2 * width], fill }],
  run: swiglu,
  want: (x) => (i) => (j) => mul(mul(x.at(i, j), pow(add(1, exp(mul(x.at(i, j), -1))), -1)), x.at(i, width + j)),
});

export type RotaryShape = readonly [tokens: number, heads: number, kvHeads: number, size: number];

export function rotaryCase([tokens, heads, kvHeads, size]: RotaryShape): Case {
  const half = size / 2;
  const angleOf = (token: number, pair: number) => token * 0.7 ** pair;
  const angles = Float32Array.from({ length: tokens * size }, (_, i) =>
    (i % size < half ? Math.cos : Math.sin)(angleOf(Math.floor(i / size), i % half)),
  );
  return {
    name: `rotary ${tokens} tokens, ${heads} heads of ${size} over ${kvHeads}`,
    inputs: [{ shape: [tokens, (heads + 2 * kvHeads) * size] }],
    timed: 'attention/rotary',
    run: (qkv) => rotary(qkv, tensor(qkv.device, angles, [tokens, size]), heads),
    want: (qkv) => (i) => (j) => {
      const [part, head, at] = [Math.floor(j / (heads * size)), Math.floor(j / size) % heads, j % size];
      const source = part ? heads + (part - 1) * kvHeads + Math.floor((head * kvHeads) / heads) : head;
      const own = qkv.at(i, source * size + at);
      if (part === 2) return add(own);
      const angle = angleOf(i, at % half);
      const partner = qkv.at(i, source * size + ((at + half) % size));
      return dot([own, partner], [Math.cos(angle), (at < half ? -1 : 1) * Math.sin(angle)]);
    },
  };
}
