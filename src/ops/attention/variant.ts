// An attention variant is its WGSL and one of these objects. ../variants.ts registers it, and nothing else names it.

import type { DType, Tensor } from '../../autograd/tensor';
import type { Device } from '../../gpu/device';
import type { Settings } from '../../gpu/template';
import type { Tensors } from '../launch';

/** A pass's tensors that have a row for each token. */
export type ByToken = Partial<Record<'qkv' | 'bias' | 'y' | 'stats' | 'dy' | 'dqkv' | 'dbias', Tensor>>;

/** One dispatch over every head of every tile. */
export interface Pass {
  kernel: string;
  settings: Settings;
  tensors: Tensors;
  /** Those that are bound whole. */
  whole?: Tensors;
  /** Workgroups for each head of a tile, if not 1. */
  groups?: number;
  /** How many of the definition's matmuls it stands for. As in FlashAttention, there are 2 forward and 5 backward. */
  matmuls: number;
}

export interface AttentionProblem {
  device: Device;
  dtype: DType;
  headSize: number;
}

export interface AttentionVariant {
  name: string;
  /** The tokens that a workgroup takes, or undefined if the device cannot run the variant. */
  tileFor(device: Device): number | undefined;
  takes(problem: AttentionProblem): boolean;
  forward(problem: AttentionProblem, tensors: ByToken): Pass;
  backward(problem: AttentionProblem, tensors: ByToken): Pass[];
}

/** In order of preference. */
export const attentionVariants: AttentionVariant[] = [];

/** The one that the device's kernel choice names or, if that cannot take the problem, the first that can. */
export function attentionVariant(problem: AttentionProblem): AttentionVariant {
  const able = attentionVariants.filter((variant) => variant.tileFor(problem.device) && variant.takes(problem));
  return able.find(({ name }) => name === problem.device.kernels.attention) ?? able[0];
}
