// The variants on subgroup matrices, which have f32 sums: tensor cores take f16, and Apple's matrices f32.

import { pinnedSubgroupSize, SUBGROUP_MATRIX } from '../../gpu/adapter';
import type { Tile } from '../../gpu/choice';
import { type MatmulVariant, tilesOf } from './variant';
import { onWorkgroups, SHORT_K, type Tiling } from './workgroups';

const KEYS = 'FRAGMENTS_M FRAGMENTS_N FRAGMENTS_K SUBGROUPS_M SUBGROUPS_N';

/** `size` has the KEYS, and `tile` the rest. */
function tilingOf(tile: Tile, size: Tile, k: number, EXACT_LANES: boolean, CHUNK: number): Tiling {
  const { LANES, FRAGMENT_M, FRAGMENT_N, FRAGMENT_K } = tile;
  const { FRAGMENTS_M, FRAGMENTS_N, SUBGROUPS_M, SUBGROUPS_N, STAGES = 1 } = size;
  const settings = {
    TILE_M: SUBGROUPS_M * FRAGMENTS_M * FRAGMENT_M,
    TILE_N: SUBGROUPS_N * FRAGMENTS_N * FRAGMENT_N,
    TILE_K: (k > SHORT_K ? size.FRAGMENTS_K : Math.min(size.FRAGMENTS_K, 2)) * FRAGMENT_K,
    THREADS: SUBGROUPS_M * SUBGROUPS_N * LANES,
    SUBGROUPS: SUBGROUPS_M * SUBGROUPS_N,
    FRAGMENT_M,
    FRAGMENT_N,
    FRAGMENT_K,
    EXACT_LANES,
    CHUNK,
    STAGES,
    FRAGMENTS_M,
    FRAGMENTS_N,
  };
  return { kernel: 'matmul/tensor', settings };
}

const onMatrices = (name: string, matrices: 'f16' | 'f32', usual: Tile, smaller: Tile[]): MatmulVariant => ({
  name,
  matrices,
  tileFor(adapter) {
    const { info, features } = adapter;
    if (!features.has(SUBGROUP_MATRIX) || (matrices === 'f16' && !features.has('shader-f16'))) return undefined;
    const [best] = [...(info.subgroupMatrixConfigs ?? [])]
      .filter((config) => config.componentType === matrices && config.resultComponentType === 'f32')
      .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K);
    if (!best || !info.subgroupMaxSize) return undefined;
    const fragment = { FRAGMENT_M: best.M, FRAGMENT_N: best.N, FRAGMENT_K: best.K };
    return { LANES: pinnedSubgroupSize(adapter) ?? info.subgroupMaxSize, ...fragment, ...usual };
  },
  // With two STAGES, workgroup memory is double-buffered.
  tuning: tilesOf(`${KEYS} STAGES`, [
    [4, 4, 2, 2, 2, 1],
    [4, 4, 2, 2, 2, 2],
    [4, 4, 4, 2, 2, 1],
    [4, 2, 4, 2, 4, 1],
    [4, 2, 2, 2, 4, 2],
    [4, 2, 2, 2, 2, 2],
    [4, 2, 4, 2, 2, 1],
    [2, 2, 4, 4, 2, 1],
    [2, 2, 4, 2, 2, 1],
    [2, 2, 8, 2, 2, 1],
    [1, 2, 4, 2, 2, 1],
  ]),
  sumsColumns: true,
  launch(problem, tile, choice) {
    const exact = tile.LANES === problem.a.matrix.device.subgroupSize;
    onWorkgroups(
      problem,
      [tile, ...smaller].map((size) => tilingOf(tile, size, problem.k, exact, matrices === 'f16' ? 8 : 4)),
      choice,
    );
  },
});

/** The first tile of each is its default. With fragments of 16, they are 128x128, 128x64, 64x64 and 32x32. */
const [HALF, ...SMALLER_HALF] = tilesOf(KEYS, [
  [4, 4, 2, 2, 2],
  [4, 2, 2, 2, 2],
  [2, 2, 4, 2, 2],
  [1, 1, 8, 2, 2],
]);
/** With fragments of 8, they are 64x64 and 32x32. */
const [SINGLE, ...SMALLER_SINGLE] = tilesOf(KEYS, [
  [4, 4, 2, 2, 2],
  [2, 2, 4, 2, 2],
]);

export const tensor = onMatrices('tensor', 'f16', HALF, SMALLER_HALF);
export const tensor32 = onMatrices('tensor32', 'f32', SINGLE, SMALLER_SINGLE);
