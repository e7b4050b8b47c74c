// A layer declares its weights under the checkpoint's names, and returns the function that applies them.

import { BOOLEAN, COUNT, check, checkOptions, NOT_NEGATIVE, oneOf, TEXT } from '../arguments';
import type { Tensor } from '../autograd/tensor';
import { type LayerNormOptions, layerNorm } from '../ops/layernorm';
import { type Linear, matmul } from '../ops/matmul/matmul';
import { withLora } from './lora';
import { PARAMETERS, type Parameters } from './parameters';

/** `half` counts only under mixed precision. */
export type Norm = (x: Tensor, options?: Omit<LayerNormOptions, 'eps'>) => Tensor;

export interface LinearOptions {
  bias?: boolean;
  /** `nn` is for a single weight that is stored as [inputs, outputs]. */
  form?: 'nt' | 'nn';
}

/** Several names fuse their layers into one matmul, each with `outputs` columns. */
export function linear(
  parameters: Parameters,
  names: string | string[],
  inputs: number,
  outputs: number,
  options: LinearOptions = {},
): Linear {
  check('linear', 'the first argument', parameters, PARAMETERS);
  for (const name of [names].flat()) check('linear', 'a name', name, TEXT);
  check('linear', 'the number of inputs', inputs, COUNT);
  check('linear', 'the number of outputs', outputs, COUNT);
  checkOptions('linear', options, { bias: BOOLEAN, form: oneOf(['nt', 'nn']) });
  const { form = 'nt' } = options;
  const named = (suffix: string) => [names].flat().map((name) => `${name}.${suffix}`);
  const weight = parameters.add(named('weight'), form === 'nt' ? [outputs, inputs] : [inputs, outputs], 'matrix');
  const bias = options.bias === false ? undefined : parameters.add(named('bias'), [outputs], 'bias');
  const plain: Linear = (x, epilogue) => {
    if (!weight.storage.placed)
      throw new RangeError(`linear: ${names} has no values yet. Call parameters.initialize(random)`);
    return matmul(x, weight, { form, bias, ...epilogue });
  };
  return parameters.declaringPretrained ? withLora(plain, parameters, [names].flat(), weight, form) : plain;
}

export function norm(parameters: Parameters, name: string, width: number, eps = 1e-5): Norm {
  check('norm', 'the first argument', parameters, PARAMETERS);
  check('norm', 'the name', name, TEXT);
  check('norm', 'eps', eps, NOT_NEGATIVE);
  const weight = parameters.add(`${name}.weight`, [width], 'norm');
  const bias = parameters.add(`${name}.bias`, [width], 'bias');
  const mixed = parameters.precision === 'f16';
  return (x, options) => layerNorm(x, weight, bias, { eps, ...options, half: mixed ? options?.half : undefined });
}
