import { mix } from '../../nn/random';
import { addDropout, type Dropout } from '../../ops/combine';
import { type Activation, gelu } from '../../ops/gelu';
import type { Case, Fill, Matrix } from '../case';
import * as scalar from '../scalar';

export type Size = readonly [rows: number, width: number];

export const DROPOUT: Dropout = { rate: 0.3, key: 0x9e3779b9 };

const { mul, pow } = scalar;

export const ACTIVATIONS: Record<Activation, (x: scalar.Scalar) => scalar.Scalar> = {
  gelu: (x) => mul(mul(x, 0.5), scalar.add(1, scalar.erf(mul(x, Math.SQRT1_2)))),
  gelu_tanh: (x) => {
    const inner = mul(scalar.add(x, mul(pow(x, 3), 0.044715)), Math.sqrt(2 / Math.PI));
    return mul(mul(x, 0.5), scalar.add(1, scalar.tanh(inner)));
  },
};

export const dropoutFactor = (draw: number, { rate }: Dropout): number =>
  draw >= Math.floor(rate * 2 ** 32) ? 1 / (1 - rate) : 0;

/** An element of x after dropout with DROPOUT. */
export const dropped = (x: Matrix, row: number, column: number): scalar.Scalar =>
  mul(x.at(row, column), dropoutFactor(mix(mix(row * x.width + column) + DROPOUT.key), DROPOUT));

export const addCase = (shape: Size): Case => ({
  name: `add with dropout ${shape}`,
  inputs: [{ shape, f32: true }, { shape }],
  run: (a, b) => addDropout(a, b, DROPOUT),
  want: (a, b) => (i) => (j) => scalar.add(a.at(i, j), dropped(b, i, j)),
});

export const geluCase = (shape: Size, activation: Activation, fill: Fill = (noise) => 3 * noise): Case => ({
  name: `${activation} ${shape}`,
  inputs: [{ shape, fill }],
  run: (x) => gelu(x, activation),
  want: (x) => (i) => (j) => ACTIVATIONS[activation](x.at(i, j)),
});
