// A layer declares its weights under the checkpoint's names, and returns the function that applies them.

import type { Tensor } from '../autograd/tensor';
import { type LayerNormOptions, layerNorm } from '../ops/layernorm';
import { type MatmulOptions, matmul } from '../ops/matmul';
import type { Parameters } from './parameters';

export type Linear = (x: Tensor, options?: Pick<MatmulOptions, 'activation' | 'residual' | 'dtype'>) => Tensor;
export type Norm = (x: Tensor, options?: Omit<LayerNormOptions, 'eps'>) => Tensor;

/** Several names fuse their layers into one product, each with `outputs` columns. */
export function linear(parameters: Parameters, names: string | string[], inputs: number, outputs: number): Linear {
  const named = (suffix: string) => [names].flat().map((name) => `${name}.${suffix}`);
  const weight = parameters.add(named('weight'), [outputs, inputs], 'matrix');
  const bias = parameters.add(named('bias'), [outputs], 'bias');
  return (x, options) => matmul(x, weight, { form: 'nt', bias, ...options });
}

export function norm(parameters: Parameters, name: string, width: number, eps: number): Norm {
  const weight = parameters.add(`${name}.weight`, [width], 'gain');
  const bias = parameters.add(`${name}.bias`, [width], 'bias');
  return (x, options) => layerNorm(x, weight, bias, { eps, ...options });
}
