// The variant for tensor cores, on subgroup matrices: f16 in, f32 sums.

import { pinnedSubgroupSize, SUBGROUP_MATRIX } from '../../gpu/adapter';
import { type MatmulVariant, tilesOf } from './variant';
import { onWorkgroups } from './workgroups';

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
  tuning: tilesOf('FRAGMENTS_M FRAGMENTS_N FRAGMENTS_K SUBGROUPS_M SUBGROUPS_N', [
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
  launch(problem, settings, choice) {
    const m = settings.SUBGROUPS_M * settings.FRAGMENTS_M * settings.FRAGMENT_M;
    const n = settings.SUBGROUPS_N * settings.FRAGMENTS_N * settings.FRAGMENT_N;
    const k = settings.FRAGMENTS_K * settings.FRAGMENT_K;
    onWorkgroups(problem, { kernel: 'matmul/tensor', settings, m, n, k }, choice);
  },
};
