import { check, oneOf } from '../arguments';
import { record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { writeGradient } from './combine';
import { launchElements } from './launch';

/** `gelu` is the exact one, from erf. */
export type Activation = 'gelu' | 'gelu_tanh';
export const ACTIVATION = oneOf(['gelu', 'gelu_tanh']);

/** y = gelu(x), or with `dy`, its gradient. Off the tape. */
export function geluInto(y: Tensor, x: Tensor, activation: Activation, dy?: Tensor): Tensor {
  launchElements('elementwise/gelu', { x, dy, y }, { settings: { ACTIVATION: activation }, flops: 20 * x.size });
  return y;
}

export function gelu(x: Tensor, activation: Activation = 'gelu'): Tensor {
  check('gelu', 'x', x, FLOATS);
  check('gelu', 'the activation', activation, ACTIVATION);
  return record(geluInto(x.like(), x, activation), [x], (dy) =>
    writeGradient(x, (dx) => geluInto(dx, x, activation, dy)),
  );
}
