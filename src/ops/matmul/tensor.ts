// The variant for tensor cores, on subgroup matrices: f16 in, f32 sums.

import { pinnedSubgroupSize, SUBGROUP_MATRIX } from '../../gpu/adapter';
import type { Tile } from '../../gpu/choice';
import { type MatmulVariant, tilesOf } from './variant';
import { onWorkgroups, type Tiling } from './workgroups';

const KEYS = 'FRAGMENTS_M FRAGMENTS_N FRAGMENTS_K SUBGROUPS_M SUBGROUPS_N';
const SMALLER = tilesOf(KEYS, [
  [2, 2, 4, 2, 2],
  [1, 1, 8, 2, 2],
]);

/** `size` has the KEYS, and `tile` the rest. */
function tilingOf(tile: Tile, size: Tile, EXACT_LANES: boolean): Tiling {
  const { LANES, FRAGMENT_M, FRAGMENT_N, FRAGMENT_K } = tile;
  const { FRAGMENTS_M, FRAGMENTS_N, FRAGMENTS_K, SUBGROUPS_M, SUBGROUPS_N, STAGES = 1 } = size;
  const settings = {
    TILE_M: SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M,
    TILE_N: SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N,
    TILE_K: FRAGMENTS_K * FRAGMENT_K,
    THREADS: SUBGROUPS_M * SUBGROUPS_N * LANES,
    SUBGROUPS: SUBGROUPS_M * SUBGROUPS_N,
    FRAGMENT_M,
    FRAGMENT_N,
    FRAGMENT_K,
    EXACT_LANES,
    STAGES,
    FRAGMENTS_M,
    FRAGMENTS_N,
  };
  return { kernel: 'matmul/tensor', chunk: 8, settings };
}

export const tensor: MatmulVariant = {
  name: 'tensor',
  tensorCores: true,
  tileFor(adapter) {
    const { info, features } = adapter;
    if (!features.has(SUBGROUP_MATRIX) || !features.has('shader-f16')) return undefined;
    const [best] = [...(info.subgroupMatrixConfigs ?? [])]
      .filter((config) => config.componentType === 'f16' && config.resultComponentType === 'f32')
      .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K);
    if (!best || !info.subgroupMaxSize) return undefined;
    const fragment = { FRAGMENT_M: best.M, FRAGMENT_N: best.N, FRAGMENT_K: best.K };
    const counts = { FRAGMENTS_M: 4, FRAGMENTS_N: 2, FRAGMENTS_K: 2, SUBGROUPS_M: 2, SUBGROUPS_N: 2 };
    return { LANES: pinnedSubgroupSize(adapter) ?? info.subgroupMaxSize, ...fragment, ...counts };
  },
  tuning: tilesOf(KEYS, [
    [4, 4, 2, 2, 2],
    [4, 2, 2, 2, 4],
    [2, 4, 2, 4, 2],
    [4, 2, 2, 2, 2],
    [4, 2, 4, 2, 2],
    [2, 2, 2, 2, 2],
    [2, 2, 4, 2, 2],
    [2, 2, 4, 4, 2],
    [1, 2, 4, 2, 2],
  ]),
  sumsColumns: true,
  launch(problem, tile, choice) {
    const exact = tile.LANES === problem.a.matrix.device.subgroupSize;
    onWorkgroups(
      problem,
      [tile, ...SMALLER].map((size) => tilingOf(tile, size, exact)),
      choice,
    );
  },
};
