// Which kernel variants and tile sizes an adapter gets. A run stores its choice, because the bits depend on it.

export type MatmulVariant = 'register' | 'tiled' | 'tensor';

/** The settings of kernels/matmul/register.wgsl. */
export type RegisterTile = {
  LANES: number;
  A_VECTORS: number;
  B_VECTORS: number;
  B_VIEWS: number;
  QUADS: number;
  BLOCK: number;
};
/** The settings of kernels/matmul/tiled.wgsl. */
export type WorkgroupTile = { TILE_M: number; TILE_N: number; TILE_K: number; QUADS_M: number; QUADS_N: number };
/** The settings of kernels/matmul/tensor.wgsl. */
export type TensorTile = {
  LANES: number;
  FRAGMENT_M: number;
  FRAGMENT_N: number;
  FRAGMENT_K: number;
  FRAGMENTS_M: number;
  FRAGMENTS_N: number;
  FRAGMENTS_K: number;
  SUBGROUPS_M: number;
  SUBGROUPS_N: number;
};

export interface KernelChoice {
  /** `tensor` takes the products that have an f16 operand, and leaves the others to `tiled`. */
  matmul: MatmulVariant;
  /** A variant has a tile only if the adapter can run it. */
  tiles: { register?: RegisterTile; tiled: WorkgroupTile; tensor?: TensorTile };
  /** A product with fewer output tiles than this splits K. */
  busyGroups: number;
  /** Workgroup size of the kernels that give a row to a workgroup. */
  lanes: number;
  /** Whether such a workgroup is exactly one subgroup, and so needs no barriers. */
  subgroup: boolean;
  /** Workgroup size of the elementwise kernels, and how many vectors each of their invocations takes. */
  threads: number;
  items: number;
  /** Invocations that share one token's head in attention. */
  headLanes: number;
  /** Invocations that share one column in a column sum. */
  columnLanes: number;
}

/** An adapter's own `info`: the copy that Dawn puts on a device lists no subgroup matrices. */
type Capabilities = Pick<GPUAdapter, 'info' | 'features'>;

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

export const SUBGROUP_MATRIX = 'chromium-experimental-subgroup-matrix' as GPUFeatureName;

export const isCpu = (info: GPUAdapterInfo): boolean => info.isFallbackAdapter || info.architecture === 'software';

function registerTile(LANES: number): RegisterTile {
  // lavapipe has a one-instruction shuffle at 8 lanes only; at other widths, broadcasts are faster.
  return LANES === 8
    ? { LANES, A_VECTORS: 3, B_VECTORS: 4, B_VIEWS: 2, QUADS: 2, BLOCK: 1 }
    : { LANES, A_VECTORS: Math.ceil(48 / LANES), B_VECTORS: 4, B_VIEWS: 1, QUADS: LANES > 8 ? 2 : 1, BLOCK: 2 };
}

function tensorTile({ info, features }: Capabilities): TensorTile | undefined {
  if (!features.has(SUBGROUP_MATRIX) || !features.has('shader-f16')) return undefined;
  const { subgroupMatrixConfigs } = info as unknown as { subgroupMatrixConfigs: MatrixConfig[] };
  const [best] = [...subgroupMatrixConfigs]
    .filter((config) => config.componentType === 'f16' && config.resultComponentType === 'f32')
    .sort((a, b) => b.M * b.N * b.K - a.M * a.N * a.K);
  if (!best || !info.subgroupMaxSize) return undefined;
  const fragment = { FRAGMENT_M: best.M, FRAGMENT_N: best.N, FRAGMENT_K: best.K };
  const counts = { FRAGMENTS_M: 4, FRAGMENTS_N: 2, FRAGMENTS_K: 2, SUBGROUPS_M: 2, SUBGROUPS_N: 2 };
  return { LANES: info.subgroupMaxSize, ...fragment, ...counts };
}

/** `cpu` picks the style of the kernels. Either style is correct on any adapter. */
export function chooseKernels(adapter: Capabilities, cpu = isCpu(adapter.info)): KernelChoice {
  const { subgroupMinSize, subgroupMaxSize } = adapter.info;
  // Where the width varies from pipeline to pipeline, no kernel may assume one.
  const width = adapter.features.has('subgroups') && subgroupMinSize === subgroupMaxSize ? subgroupMaxSize : undefined;
  const tiles = {
    register: width && width <= 16 ? registerTile(width) : undefined,
    tiled: { TILE_M: 128, TILE_N: 64, TILE_K: 16, QUADS_M: 2, QUADS_N: 1 },
    tensor: tensorTile(adapter),
  };
  const lanes = width ?? 64;
  const shared = { tiles, lanes, subgroup: width !== undefined };
  return cpu
    ? {
        matmul: tiles.register ? 'register' : 'tiled',
        ...shared,
        busyGroups: 1,
        threads: lanes,
        items: 64,
        headLanes: 1,
        columnLanes: 1,
      }
    : {
        matmul: 'tiled',
        ...shared,
        busyGroups: 128,
        threads: 256,
        items: 2,
        headLanes: width ? 4 : 1,
        columnLanes: 32,
      };
}
