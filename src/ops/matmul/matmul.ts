import { check, checkOptions, oneOf } from '../../arguments';
import { gradientOf, isRecorded, record } from '../../autograd/tape';
import { FLOATS, type Tensor } from '../../autograd/tensor';
import { usesTensorCores } from '../../gpu/choice';
import { PRECISION, type Precision } from '../../gpu/device';
import { product, range, sum } from '../../numbers';
import { sumColumns, type Target } from '../columns';
import { addGradient, cast } from '../combine';
import { broadcastShape } from '../core/axes';
import { add } from '../core/elementwise';
import { concat, reshape, slice } from '../core/movement';
import { stridesOf } from '../core/strided';
import { ACTIVATION, type Activation, geluInto } from '../gelu';
import { assertShapes, sameShape } from '../launch';
import { type Epilogue, gemm } from './gemm';
import type { Operand } from './problem';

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

/** A matmul whose right side is a layer's weight. */
export type Linear = (x: Tensor, options?: Pick<MatmulOptions, 'activation' | 'residual' | 'dtype'>) => Tensor;

const OPTIONS = { form: oneOf(FORMS), bias: FLOATS, activation: ACTIVATION, residual: FLOATS, dtype: PRECISION };

/** The same matrix in a matmul that sums over its other axis. */
const transposed = ({ matrix, kMajor }: Operand): Operand => ({ matrix, kMajor: !kMajor });

/**
 * Results that came out of an activation. If only another matmul uses one, that takes the gradient back through the activation in
 * its epilogue, and notes it in `differentiated`.
 */
const activations = new WeakMap<Tensor, Pick<Epilogue, 'activation' | 'slopeAt'>>();
const differentiated = new WeakSet<Tensor>();

/** Axes before the last two are batch axes, which broadcast. A vector is a row on the left, and a column on the right. */
function batched(a: Tensor, b: Tensor, options: MatmulOptions): Tensor {
  const { form = 'nn', residual, ...rest } = options;
  const fits = (holds: boolean, rule: string) => assertShapes(`matmul.${form}`, holds, rule, { a, b, residual });
  fits(a.shape.length > 0 && b.shape.length > 0, 'a and b must have an axis');
  const withResidual = (y: Tensor) => (residual ? add(y, residual) : y);
  if (b.shape.length === 1 || (a.shape.length === 1 && b.shape.length > 2)) {
    fits(form === 'nn', 'a vector cannot be transposed');
    const isColumn = b.shape.length === 1;
    const y = isColumn ? matmul(a, reshape(b, [-1, 1]), rest) : matmul(reshape(a, [1, -1]), b, rest);
    return withResidual(reshape(y, y.shape.toSpliced(isColumn ? -1 : -2, 1)));
  }
  // With one matrix for the whole batch, the batch is just more rows.
  if (b.shape.length === 2 && form !== 'tn')
    return withResidual(
      reshape(matmul(reshape(a, [-1, a.width]), b, { form, ...rest }), [...a.shape.slice(0, -1), -1]),
    );

  const batch = broadcastShape([a, b].map(({ shape }) => shape.slice(0, -2))) as number[];
  fits(Boolean(batch) && a.shape.length > 1, 'the batch axes must broadcast');
  const matrixAt = (x: Tensor, index: number) => {
    const own = x.shape.slice(0, -2);
    const places = stridesOf(batch)
      .map((stride, axis) => Math.floor(index / stride) % batch[axis])
      .slice(batch.length - own.length);
    const at = sum(stridesOf(own).map((stride, axis) => (places[axis] % own[axis]) * stride));
    return reshape(slice(reshape(x, [product(own), -1]), 0, at, at + 1), x.shape.slice(-2));
  };
  const results = range(product(batch)).map((index) =>
    matmul(matrixAt(a, index), matrixAt(b, index), { form, ...rest }),
  );
  return withResidual(reshape(concat(results), [...batch, ...results[0].shape]));
}

/** activation(a·b + bias) + residual */
export function matmul(a: Tensor, b: Tensor, options: MatmulOptions = {}): Tensor {
  check('matmul', 'a', a, FLOATS);
  check('matmul', 'b', b, FLOATS);
  checkOptions('matmul', options, OPTIONS);
  if (a.shape.length !== 2 || b.shape.length !== 2) return batched(a, b, options);
  const { form = 'nn', activation, residual, dtype } = options;
  // A bias's gradient is a sum over rows, which is always f32.
  const bias = options.bias && cast(options.bias, 'f32');
  const left = { matrix: a.half ?? a, kMajor: form[0] === 'n' };
  const right = { matrix: b.half ?? b, kMajor: form[1] === 't' };
  const [[m, k], [n, kOfB]] = [left, right].map(({ matrix, kMajor }) =>
    kMajor ? matrix.shape : matrix.shape.toReversed(),
  );
  const fits = (holds: boolean, rule: string) => assertShapes(`matmul.${form}`, holds, rule, { a, b, bias, residual });
  fits(k === kOfB, 'the inner lengths of a and b must agree');
  fits(!bias || sameShape(bias.shape, [n]), `the bias must be [${n}]`);
  fits(!residual || sameShape(residual.shape, [m, n]), `the residual must be [${m}, ${n}]`);

  const inputs = [a, b, bias, residual];
  const y = a.like([m, n], dtype ?? (left.matrix.dtype === 'f16' ? 'f16' : right.matrix.dtype));
  const preactivation = activation && isRecorded(...inputs) ? y.like() : undefined;
  gemm(y, left, right, { bias, activation, preactivation, residual });

  if (activation && preactivation && !residual) activations.set(y, { activation, slopeAt: preactivation });

  return record(y, inputs, (upstream) => {
    addGradient(residual, upstream);
    let dy = upstream;
    if (activation && preactivation && !differentiated.has(y))
      dy = geluInto(preactivation.like(), preactivation, activation, dy);
    // Both matmuls below would round it anyway, and read f16 faster.
    if (left.matrix.dtype === 'f16' && right.matrix.dtype === 'f16' && usesTensorCores(y.device.kernels))
      dy = cast(dy, 'f16');
    const dbias = bias?.requiresGrad ? gradientOf(bias) : undefined;
    if (dbias && !b.requiresGrad) sumColumns(dy, dbias);
    // An operand's gradient is dy times the other one, in whichever order gives the layout that it is stored in.
    const differentiate = (input: Tensor, { kMajor }: Operand, byOther: Operand, other: Operand, sums?: Target) => {
      if (!input.requiresGrad) return;
      const { grad, accumulate } = gradientOf(input);
      const epilogue: Epilogue = { accumulate, dbias: sums && { operand: kMajor ? 'a' : 'b', ...sums } };
      if (!sums && input.uses === 1 && activations.has(input)) {
        Object.assign(epilogue, activations.get(input));
        differentiated.add(input);
      }
      if (kMajor) gemm(grad, byOther, transposed(other), epilogue);
      else gemm(grad, transposed(other), byOther, epilogue);
    };
    differentiate(a, left, { matrix: dy, kMajor: true }, right);
    differentiate(b, right, { matrix: dy, kMajor: false }, left, dbias);
  });
}
