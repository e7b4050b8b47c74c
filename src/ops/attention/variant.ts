// An attention variant is its WGSL and one of these objects. ../variants.ts registers it, and nothing else names it.

import type { Tensor } from '../../autograd/tensor';
import type { Device } from '../../gpu/device';
import type { Settings } from '../../gpu/template';

export interface AttentionProblem {
  qkv: Tensor;
  headSize: number;
  /** Whether the scores have XLNet's relative terms. */
  relative: boolean;
}

/** The tensors of kernels/attention/tile.wgsl, and of a pass's own kernel, that have a row for each token. */
export type ByToken = Partial<Record<'y' | 'stats' | 'dy' | 'dqkv' | 'dterms' | 'ddistances', Tensor>>;

/** One dispatch over every head of every tile. */
export interface Pass {
  kernel: string;
  settings?: Settings;
  tensors: ByToken;
  /** Workgroups for each head of a tile, if not 1. */
  groups?: number;
  /** How many of the definition's matmuls it stands for. As in FlashAttention, there are 2 forward and 5 backward. */
  matmuls: number;
}

export interface AttentionVariant {
  name: string;
  /** The tokens that a workgroup takes, or undefined if the device cannot run the variant. */
  tileFor(device: Device): number | undefined;
  /** The settings that its kernels share, or undefined if it cannot take the problem. */
  settingsFor(problem: AttentionProblem): Settings | undefined;
  forward(tensors: ByToken): Pass;
  backward(tensors: ByToken): Pass[];
}

/** In order of preference. */
export const attentionVariants: AttentionVariant[] = [];
