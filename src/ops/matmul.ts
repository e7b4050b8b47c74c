import { check, checkOptions, oneOf } from '../arguments';
import { gradientOf, isRecorded, record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { PRECISION, type Precision } from '../gpu/device';
import { sumColumns } from './columns';
import { addGradient, cast } from './combine';
import { ACTIVATION, type Activation, geluInto } from './gelu';
import { gemm } from './gemm/gemm';
import type { Operand } from './gemm/piece';
import { assertShapes, sameShape } from './launch';

/** Whether each operand is stored as it is (`n`) or transposed (`t`). A linear layer is `nt`. */
export const FORMS = ['nn', 'nt', 'tn'] as const;
export type Form = (typeof FORMS)[number];

export interface MatmulOptions {
  form?: Form;
  bias?: Tensor;
  activation?: Activation;
  residual?: Tensor;
  /** The result's type. By default it is f16 if either operand is, or has an f16 copy. Sums are always f32. */
  dtype?: Precision;
}

const OPTIONS = { form: oneOf(FORMS), bias: FLOATS, activation: ACTIVATION, residual: FLOATS, dtype: PRECISION };

/** The same matrix in a product that sums over its other axis. */
const turned = ({ matrix, alongK }: Operand): Operand => ({ matrix, alongK: !alongK });

/** activation(a·b + bias) + residual */
export function matmul(a: Tensor, b: Tensor, options: MatmulOptions = {}): Tensor {
  check('matmul', 'a', a, FLOATS);
  check('matmul', 'b', b, FLOATS);
  checkOptions('matmul', options, OPTIONS);
  const { form = 'nn', activation, residual, dtype } = options;
  // A bias's gradient is a sum over rows, which is always f32.
  const bias = options.bias && cast(options.bias, 'f32');
  const left = { matrix: a.half ?? a, alongK: form[0] === 'n' };
  const right = { matrix: b.half ?? b, alongK: form[1] === 't' };
  const [[m, k], [n, kOfB]] = [left, right].map(({ matrix, alongK }) =>
    alongK ? matrix.shape : matrix.shape.toReversed(),
  );
  const fits = (holds: boolean, rule: string) => assertShapes(`matmul.${form}`, holds, rule, { a, b, bias, residual });
  fits(
    a.shape.length === 2 && b.shape.length === 2 && k === kOfB,
    'a and b must be matrices whose inner lengths agree',
  );
  fits(!bias || sameShape(bias.shape, [n]), `the bias must be [${n}]`);
  fits(!residual || sameShape(residual.shape, [m, n]), `the residual must be [${m}, ${n}]`);

  const inputs = [a, b, bias, residual];
  const y = a.like([m, n], dtype ?? (left.matrix.dtype === 'f16' ? 'f16' : right.matrix.dtype));
  const before = activation && isRecorded(...inputs) ? y.like() : undefined;
  gemm(y, left, right, { bias, activation, before, residual });

  return record(y, inputs, (upstream) => {
    addGradient(residual, upstream);
    const dy = activation && before ? geluInto(before.like(), before, activation, upstream) : upstream;
    if (bias?.requiresGrad) sumColumns(dy, gradientOf(bias));
    // An operand's gradient is dy times the other one, in whichever order gives the layout that it is stored in.
    const differentiate = (input: Tensor, { alongK }: Operand, byOther: Operand, other: Operand) => {
      if (!input.requiresGrad) return;
      const { grad, accumulate } = gradientOf(input);
      if (alongK) gemm(grad, byOther, turned(other), { accumulate });
      else gemm(grad, turned(other), byOther, { accumulate });
    };
    differentiate(a, left, { matrix: dy, alongK: true }, right);
    differentiate(b, right, { matrix: dy, alongK: false }, left);
  });
}
