// The portable variant, on workgroup tiles.

import { isApple } from '../../gpu/adapter';
import type { Tile } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import { type MatmulVariant, tilesOf } from './variant';
import { onWorkgroups, SHORT_K, type Tiling } from './workgroups';

const KEYS = 'TILE_M TILE_N TILE_K QUADS_M QUADS_N';
const SMALLER = tilesOf(KEYS, [
  [64, 64, 16, 2, 1],
  [32, 32, 32, 1, 1],
]);

function tilingOf(tile: Tile, k: number, device: Device): Tiling {
  const { TILE_M, TILE_N, QUADS_M, QUADS_N } = tile;
  const TILE_K = k > SHORT_K ? tile.TILE_K : Math.min(tile.TILE_K, 16);
  const THREADS = (TILE_M * TILE_N) / (16 * QUADS_M * QUADS_N);
  // Apple's compiler waits at once for loads that are behind a branch. On AMD, it is the branch that gives the better code.
  const ALWAYS_FETCHES = isApple(device.adapter);
  return {
    kernel: 'matmul/tiled',
    settings: { CHUNK: 4, TILE_M, TILE_N, TILE_K, THREADS, QUADS_M, QUADS_N, ALWAYS_FETCHES },
  };
}

export const tiled: MatmulVariant = {
  name: 'tiled',
  tileFor: () => ({ TILE_M: 128, TILE_N: 64, TILE_K: 16, QUADS_M: 2, QUADS_N: 1 }),
  tuning: tilesOf(KEYS, [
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
  sumsColumns: true,
  launch: (problem, tile, choice) =>
    onWorkgroups(
      problem,
      [tile, ...SMALLER].map((size) => tilingOf(size, problem.k, problem.a.matrix.device)),
      choice,
    ),
};
