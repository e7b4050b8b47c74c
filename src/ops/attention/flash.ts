// The attention variant for tensor cores: FlashAttention on subgroup matrices, in f16.

import { usesTensorCores } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import type { AttentionProblem, AttentionVariant } from './variant';

/** Each takes a fragment's rows of the tile. */
const SUBGROUPS = 4;
/** The tokens that a tile walks over at a time. With a head of 64, each pass then fits 32 KiB of workgroup memory. */
const BLOCK = { forward: 64, backward: 32 };
const LARGEST_HEAD = 64;

/** Zeros unless a fragment is square, and each of its rows has whole lanes. */
function fragmentsOf({ kernels, subgroupSize }: Device) {
  const { LANES, FRAGMENT_M: side, FRAGMENT_N, FRAGMENT_K } = kernels.tiles[kernels.matmul] ?? {};
  const suits =
    FRAGMENT_N === side &&
    FRAGMENT_K === side &&
    LANES === subgroupSize &&
    LANES % side === 0 &&
    LANES <= BLOCK.backward;
  return usesTensorCores(kernels) && suits ? { LANES, side } : { LANES: 0, side: 0 };
}

function settingsOf({ device }: AttentionProblem, BLOCK: number) {
  const { LANES, side } = fragmentsOf(device);
  return {
    SUBGROUPS,
    THREADS: SUBGROUPS * LANES,
    ROW_LANES: LANES / side,
    VEC: 4,
    CHUNK: 8,
    BLOCK,
    FRAGMENT_M: side,
    FRAGMENT_N: side,
    FRAGMENT_K: side,
  };
}

export const flash: AttentionVariant = {
  name: 'flash',
  tileFor: (device) => SUBGROUPS * fragmentsOf(device).side || undefined,
  takes({ device, dtype, headSize }) {
    const { LANES, side } = fragmentsOf(device);
    // A lane takes whole chunks of 8 values of its row.
    return dtype === 'f16' && headSize <= LARGEST_HEAD && headSize % Math.max(side, (8 * LANES) / side) === 0;
  },
  forward: (problem, tensors) => ({
    kernel: 'attention/flash-forward',
    settings: settingsOf(problem, BLOCK.forward),
    tensors,
    matmuls: 2,
  }),
  backward: (problem, tensors) => [
    {
      kernel: 'attention/flash-backward',
      settings: settingsOf(problem, BLOCK.backward),
      tensors,
      groups: 2,
      matmuls: 5,
    },
  ],
};
