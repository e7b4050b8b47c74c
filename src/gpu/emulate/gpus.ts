// The GPUs that a CPU driver can stand in for.

import type { MatrixConfig } from '../adapter';

export interface Gpu {
  /** The range of subgroup sizes. With none, there is no f16 and there are no timestamps either. */
  subgroups?: [min: number, max: number];
  matrices?: MatrixConfig[];
  storageBuffers: number;
  /** Whether it rounds to f16 toward zero. */
  truncates?: boolean;
}

const square = (size: number, componentType: string, resultComponentType: string): MatrixConfig => ({
  componentType,
  resultComponentType,
  M: size,
  N: size,
  K: size,
});

export const GPUS = {
  nvidia: { subgroups: [32, 32], matrices: [square(16, 'f16', 'f32')], storageBuffers: 16, truncates: true },
  amd: { subgroups: [32, 64], matrices: [square(16, 'f16', 'f32')], storageBuffers: 16 },
  apple: { subgroups: [32, 32], matrices: [square(8, 'f32', 'f32'), square(8, 'f16', 'f16')], storageBuffers: 10 },
  intel: { subgroups: [8, 32], storageBuffers: 16 },
  minimum: { storageBuffers: 8 },
} satisfies Record<string, Gpu>;

export type Emulated = keyof typeof GPUS;
export const EMULATED = Object.keys(GPUS) as Emulated[];
