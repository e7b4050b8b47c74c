// The attention variant that runs anywhere, at any precision and head size, with heads in registers.

import { isApple } from '../../gpu/adapter';
import type { Device } from '../../gpu/device';
import { vectorFor } from '../launch';
import type { AttentionProblem, AttentionVariant } from './variant';

/** The values of the two parts that a workgroup stages at a time: 8 KiB. */
const STAGED = 2048;
const LONGEST_BLOCK = 16;

export const tileFor = ({ kernels }: Device): number => (kernels.lanes / kernels.headLanes) * kernels.headRows;

/** The settings of kernels/attention/piece.wgsl. `heavy` kernels hold more heads, and on a GPU have registers for only one position. */
export function pieceSettings({ device, headSize }: AttentionProblem, heavy: boolean) {
  const { headLanes, headRows, stagesHeads } = device.kernels;
  const VEC = vectorFor(headSize);
  const HEAD_LANES = (headSize / VEC) % headLanes ? 1 : headLanes;
  // Apple gives an invocation 128 registers, half of what the others do, so there every kernel is short of them.
  const OWN = stagesHeads && (heavy || isApple(device.adapter)) ? 1 : headRows;
  const MINE = heavy && HEAD_LANES > 1 ? 1 : 2;
  const step = MINE * HEAD_LANES;
  const fitting = Math.min(LONGEST_BLOCK, Math.floor(STAGED / 2 / headSize / step) * step);
  const STAGES = stagesHeads && fitting >= step;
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
    settings: pieceSettings(problem, false),
    tensors,
    matmuls: 2,
  }),
  backward: (problem, { y, dbias, ...tensors }) =>
    [false, true].map((OWNS_KEYS) => ({
      kernel: 'attention/backward',
      settings: { OWNS_KEYS, ...pieceSettings(problem, true) },
      tensors: OWNS_KEYS ? tensors : { y, dbias, ...tensors },
      matmuls: OWNS_KEYS ? 3 : 2,
    })),
};
