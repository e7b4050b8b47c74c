// The portable variant, on workgroup tiles.

import { type MatmulVariant, tilesOf } from './variant';
import { onWorkgroups } from './workgroups';

export const tiled: MatmulVariant = {
  name: 'tiled',
  tileFor: () => ({ TILE_M: 128, TILE_N: 64, TILE_K: 16, QUADS_M: 2, QUADS_N: 1 }),
  tuning: tilesOf('TILE_M TILE_N TILE_K QUADS_M QUADS_N', [
    [128, 128, 8, 2, 2],
    [128, 128, 16, 2, 2],
    [128, 64, 16, 2, 1],
    [128, 64, 16, 2, 2],
    [128, 64, 32, 2, 1],
    [64, 64, 16, 1, 1],
    [64, 64, 16, 2, 1],
    [64, 64, 32, 1, 1],
    [32, 64, 32, 1, 1],
    [32, 32, 32, 1, 1],
  ]),
  launch: (problem, settings, choice) =>
    onWorkgroups(
      problem,
      { kernel: 'matmul/tiled', settings, m: settings.TILE_M, n: settings.TILE_N, k: settings.TILE_K },
      choice,
    ),
};
