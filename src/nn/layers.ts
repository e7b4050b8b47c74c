// A layer declares its weights under the checkpoint's names, and returns the function that applies them.

import { BOOLEAN, COUNT, check, checkOptions, NOT_NEGATIVE, oneOf, TEXT } from '../arguments';
import type { Tensor } from '../autograd/tensor';
import { type LayerNormOptions, layerNorm, rmsNorm } from '../ops/layernorm';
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

/** Several names fuse their layers into one matmul, each with `outputs` columns, or with its own number of them. */
export function linear(
  parameters: Parameters,
  names: string | string[],
  inputs: number,
  outputs: number | number[],
  options: LinearOptions = {},
): Linear {
  check('linear', 'the first argument', parameters, PARAMETERS);
  for (const name of [names].flat()) check('linear', 'a name', name, TEXT);
  check('linear', 'the number of inputs', inputs, COUNT);
  const lengths = [names].flat().map((_, i) => (Array.isArray(outputs) ? outputs[i] : outputs));
  for (const length of lengths) check('linear', 'the number of outputs', length, COUNT);
  checkOptions('linear', options, { bias: BOOLEAN, form: oneOf(['nt', 'nn']) });
  const { form = 'nt' } = options;
  const named = (suffix: string) => [names].flat().map((name) => `${name}.${suffix}`);
  const weight =
    form === 'nt'
      ? parameters.add(named('weight'), [lengths[0], inputs], 'matrix', { lengths })
      : parameters.add(named('weight'), [inputs, lengths[0]], 'matrix');
  const bias = options.bias === false ? undefined : parameters.add(named('bias'), [lengths[0]], 'bias', { lengths });
  const plain: Linear = (x, epilogue) => {
    if (!weight.storage.placed)
      throw new RangeError(`linear: ${names} has no values yet. Call parameters.initialize(random)`);
    return matmul(x, weight, { form, bias, ...epilogue });
  };
  return parameters.declaringPretrained ? withLora(plain, parameters, [names].flat(), lengths, weight, form) : plain;
}

/** Layernorm or, with `rms`, RMSNorm. */
export function norm(
  parameters: Parameters,
  name: string,
  width: number,
  eps = 1e-5,
  kind: { rms?: boolean } = {},
): Norm {
  check('norm', 'the first argument', parameters, PARAMETERS);
  check('norm', 'the name', name, TEXT);
  check('norm', 'eps', eps, NOT_NEGATIVE);
  checkOptions('norm', kind, { rms: BOOLEAN });
  const weight = parameters.add(`${name}.weight`, [width], 'norm');
  const bias = kind.rms ? undefined : parameters.add(`${name}.bias`, [width], 'bias');
  const mixed = parameters.precision === 'f16';
  return (x, given) => {
    const options = { eps, ...given, half: mixed ? given?.half : undefined };
    return bias ? layerNorm(x, weight, bias, options) : rmsNorm(x, weight, options);
  };
}
