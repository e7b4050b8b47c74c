// The GPUs that kernels can be compiled for, and how to make Mesa take itself to be driving each.

import { ACO, AGX, NAK } from './compilers';
import type { Compiler } from './listing';

export interface Target {
  /** Cards that have this chip. */
  cards: string;
  /** Mesa's names for its Vulkan driver, and for the shim that stands in for the kernel's. */
  driver: string;
  shim: string;
  /** Picks the chip. */
  env: Record<string, string>;
  compiler: Compiler;
}

const nvidia = (cards: string, NOUVEAU_CHIPSET: string): Target => ({
  cards,
  driver: 'nouveau',
  shim: 'nouveau',
  env: { NOUVEAU_CHIPSET },
  compiler: NAK,
});

const amd = (cards: string, AMDGPU_GPU_ID: string): Target => ({
  cards,
  driver: 'radeon',
  shim: 'amdgpu',
  env: { AMDGPU_GPU_ID },
  compiler: ACO,
});

export const TARGETS = {
  sm75: nvidia('T4, RTX 20', '162'),
  sm89: nvidia('L4, RTX 40', '192'),
  sm120: nvidia('RTX 50', '1b2'),
  rdna2: amd('RX 6000', 'navi21'),
  rdna3: amd('RX 7000', 'navi31'),
  rdna4: amd('RX 9000', 'gfx1201'),
  m1: { cards: 'Apple M1', driver: 'asahi', shim: 'asahi', env: {}, compiler: AGX },
} satisfies Record<string, Target>;

export type TargetName = keyof typeof TARGETS;
