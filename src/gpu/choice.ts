// Which kernel variants and tile sizes an adapter gets. A run stores its choice, because the bits depend on it.

import { z } from 'zod';
import { type Capabilities, isCpu, pinnedSubgroupSize, SUBGROUP_MATRIX, subgroupLanes } from './adapter';

const size = z.int().positive();
const sizes = <Key extends string>(...keys: Key[]) => z.record(z.enum(keys as [Key]), size);

export const VARIANTS = ['panel', 'register', 'tiled', 'tensor'] as const;
export type MatmulVariant = (typeof VARIANTS)[number];

/** The settings of each variant's file in kernels/matmul/. A variant has a tile only if the adapter can run it. */
const Tiles = z.object({
  panel: sizes('LANES', 'ROWS', 'VECTORS', 'SUBGROUPS', 'DEPTH').optional(),
  register: sizes('LANES', 'GROUPS', 'B_VECTORS').optional(),
  tiled: sizes('TILE_M', 'TILE_N', 'TILE_K', 'QUADS_M', 'QUADS_N'),
  tensor: sizes(
    ...(['LANES', 'FRAGMENT_M', 'FRAGMENT_N', 'FRAGMENT_K'] as const),
    ...(['FRAGMENTS_M', 'FRAGMENTS_N', 'FRAGMENTS_K', 'SUBGROUPS_M', 'SUBGROUPS_N'] as const),
  ).optional(),
});
export type Tiles = z.output<typeof Tiles>;

const ProductChoice = z.object({
  /** `tensor` takes the products that have an f16 operand, and leaves the others to `tiled`. */
  matmul: z.enum(VARIANTS),
  tiles: Tiles,
  /** A product with fewer output tiles than this splits K. */
  busyGroups: size,
});
export type ProductChoice = z.output<typeof ProductChoice>;

export const KernelChoice = ProductChoice.extend({
  /** What the tuner chose in place of the above, by `productClass`. */
  products: z.record(z.string(), ProductChoice).default({}),
  /** Workgroup size of the kernels that give a row to a workgroup. */
  lanes: size,
  /** Whether such a workgroup is exactly one subgroup, and so needs no barriers. */
  subgroup: z.boolean(),
  /** Workgroup size of the elementwise kernels, and how many vectors each of their invocations takes. */
  threads: size,
  items: size,
  /** Invocations that share one token's head in attention. */
  headLanes: size,
  /** Invocations that share one column in a column sum. */
  columnLanes: size,
});
export type KernelChoice = z.output<typeof KernelChoice>;

/** Products that want the same tile: `short` ones have few rows, and `narrow` ones few outputs to share out. */
export function productClass(form: string, precision: string, m: number, n: number): string {
  return `${form} ${precision} ${m <= 128 ? 'short' : m * n <= 2 ** 20 ? 'narrow' : 'wide'}`;
}

function tensorTile(adapter: Capabilities): Tiles['tensor'] {
  const { info, features } = adapter;
  if (!features.has(SUBGROUP_MATRIX) || !features.has('shader-f16')) return undefined;
  const [best] = [...(info.subgroupMatrixConfigs ?? [])]
    .filter((config) => config.componentType === 'f16' && config.resultComponentType === 'f32')
    .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K);
  if (!best || !info.subgroupMaxSize) return undefined;
  const fragment = { FRAGMENT_M: best.M, FRAGMENT_N: best.N, FRAGMENT_K: best.K };
  const counts = { FRAGMENTS_M: 4, FRAGMENTS_N: 2, FRAGMENTS_K: 2, SUBGROUPS_M: 2, SUBGROUPS_N: 2 };
  return { LANES: pinnedSubgroupSize(adapter) ?? info.subgroupMaxSize, ...fragment, ...counts };
}

/** The kernel depends on how lavapipe compiles it, and 26.2 is the oldest that it is known to suit. */
function panelTile({ description }: Capabilities['info'], width: number | undefined): Tiles['panel'] {
  const [, major, minor] = /^llvmpipe: Mesa (\d+)\.(\d+)/.exec(description) ?? [];
  if (!width || !(100 * Number(major) + Number(minor) >= 2602)) return undefined;
  // The sums take three quarters of the registers, of which AVX-512 has twice as many.
  return width === 16
    ? { LANES: width, ROWS: 6, VECTORS: 4, SUBGROUPS: 2, DEPTH: 256 }
    : { LANES: width, ROWS: 6, VECTORS: 2, SUBGROUPS: 4, DEPTH: 128 };
}

/** `cpu` picks the style of the kernels. Either style is correct on any adapter. */
export function chooseKernels(adapter: Capabilities, cpu = isCpu(adapter)): KernelChoice {
  const width = subgroupLanes(adapter);
  // The kernels for CPU drivers take a subgroup to be one SIMD register.
  const simd = adapter.info.subgroupMinSize === adapter.info.subgroupMaxSize ? width : undefined;
  const tiles = {
    panel: panelTile(adapter.info, simd),
    register: simd && simd <= 16 ? { LANES: simd, GROUPS: 16, B_VECTORS: 8 } : undefined,
    tiled: { TILE_M: 128, TILE_N: 64, TILE_K: 16, QUADS_M: 2, QUADS_N: 1 },
    tensor: tensorTile(adapter),
  };
  const lanes = width ?? 64;
  const matmul = (cpu && (['panel', 'register'] as const).find((variant) => tiles[variant])) || 'tiled';
  const style = cpu
    ? { busyGroups: 1, threads: lanes, items: 64, headLanes: 1, columnLanes: 1 }
    : { busyGroups: 128, threads: 256, items: 2, headLanes: width ? 4 : 1, columnLanes: 32 };
  return { matmul, tiles, products: {}, lanes, subgroup: width !== undefined, ...style };
}
