// The attention variant that runs anywhere, at any precision and head size, with heads in registers.

import type { Device } from '../../gpu/device';
import { vectorFor } from '../launch';
import type { AttentionProblem, AttentionVariant } from './variant';

const lab = globalThis as unknown as { lab?: Record<string, number> };
/** The values of the two parts that a workgroup stages at a time: 8 KiB. */
const STAGED = 2048;

/** Where lanes share a head, each has registers for two positions. */
const positionsOf = ({ kernels }: Device) => lab.lab?.own ?? (kernels.headLanes > 1 ? 2 : 1);

export const tileFor = (device: Device): number =>
  (device.kernels.lanes / device.kernels.headLanes) * positionsOf(device);

/** The settings of kernels/attention/piece.wgsl, with at most `own` positions to an invocation. */
export function pieceSettings({ qkv: { device }, headSize }: AttentionProblem, own: number, stages = true) {
  const { headLanes, columnLanes } = device.kernels;
  const VEC = vectorFor(headSize);
  const HEAD_LANES = (headSize / VEC) % headLanes ? 1 : headLanes;
  const OWN = Math.min(own, positionsOf(device));
  const MINE = lab.lab?.mine ?? (HEAD_LANES > 1 ? 1 : 2);
  const step = MINE * HEAD_LANES;
  const fitting = Math.min(16, Math.floor(STAGED / 2 / headSize / step) * step);
  // A CPU driver, which shares no column between lanes, gains nothing from workgroup memory either.
  const STAGES = stages && (columnLanes > 1 || Boolean(lab.lab?.stage)) && fitting >= step;
  return {
    THREADS: (tileFor(device) / OWN) * HEAD_LANES,
    VEC,
    HEAD_LANES,
    OWN,
    MINE,
    STAGES,
    BLOCK: STAGES ? fitting : step,
  };
}

export const portable: AttentionVariant = {
  name: 'portable',
  tileFor,
  takes: () => true,
  forward: (problem, tensors) => ({
    kernel: 'attention/forward',
    settings: pieceSettings(problem, lab.lab?.own ?? 2),
    tensors,
    matmuls: 2,
  }),
  backward: (problem, { y, dbias, ...tensors }) =>
    [false, true].map((OWNS_KEYS) => ({
      kernel: 'attention/backward',
      settings: { OWNS_KEYS, ...pieceSettings(problem, lab.lab?.own ?? 1) },
      tensors: OWNS_KEYS ? tensors : { y, dbias, ...tensors },
      matmuls: OWNS_KEYS ? 3 : 2,
    })),
};
