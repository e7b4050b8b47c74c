// The attention variant for tensor cores: FlashAttention on subgroup matrices, in f16.

import { usesTensorCores } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import type { AttentionProblem, AttentionVariant } from './variant';

const lab = globalThis as unknown as { lab?: Record<string, number> };
/** Each takes a fragment's rows of the tile. */
const SUBGROUPS = () => lab.lab?.sg ?? 4;

/** A fragment must be square, and each of its rows must have whole lanes. */
function fragmentsOf({ kernels, subgroupSize }: Device) {
  const { LANES, FRAGMENT_M: side, FRAGMENT_N, FRAGMENT_K } = kernels.tiles[kernels.matmul] ?? {};
  const suits = FRAGMENT_N === side && FRAGMENT_K === side && LANES === subgroupSize && LANES % side === 0;
  return usesTensorCores(kernels) && suits ? { LANES, side } : undefined;
}

function settingsOf({ qkv }: AttentionProblem, BLOCK: number) {
  const { LANES = 0, side = 0 } = fragmentsOf(qkv.device) ?? {};
  const fragment = { FRAGMENT_M: side, FRAGMENT_N: side, FRAGMENT_K: side };
  return { SUBGROUPS: SUBGROUPS(), THREADS: SUBGROUPS() * LANES, ROW_LANES: LANES / side, VEC: 4, BLOCK, ...fragment };
}

export const flash: AttentionVariant = {
  name: 'flash',
  tileFor: (device) => fragmentsOf(device) && SUBGROUPS() * (fragmentsOf(device)?.side ?? 0),
  takes({ qkv, headSize }) {
    const { LANES = 0, side = 0 } = fragmentsOf(qkv.device) ?? {};
    // A lane takes whole chunks of 8 values of its row. A head past 64 would not fit workgroup memory.
    return (
      !lab.lab?.noflash && qkv.dtype === 'f16' && headSize <= 64 && headSize % Math.max(side, (8 * LANES) / side) === 0
    );
  },
  forward: (problem, tensors) => ({
    kernel: 'attention/flash-forward',
    settings: settingsOf(problem, lab.lab?.fb ?? 64),
    tensors,
    matmuls: 2,
  }),
  backward: (problem, tensors) => [
    {
      kernel: 'attention/flash-backward',
      settings: settingsOf(problem, lab.lab?.bb ?? 32),
      tensors,
      groups: 2,
      matmuls: 5,
    },
  ],
};
