// What an adapter can do, whether it is real or emulated.

export const SUBGROUP_MATRIX = 'chromium-experimental-subgroup-matrix' as GPUFeatureName;
export const SUBGROUP_SIZE_CONTROL = 'subgroup-size-control' as GPUFeatureName;

export interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

/** An adapter's own `info`: the copy that Dawn puts on a device lists no subgroup matrices. */
export interface Capabilities {
  info: Pick<GPUAdapterInfo, 'description' | 'isFallbackAdapter' | 'subgroupMinSize' | 'subgroupMaxSize'> & {
    vendor?: string;
    device?: string;
    subgroupMatrixConfigs?: Iterable<MatrixConfig>;
  };
  features: ReadonlySet<string>;
}

export const isCpuName = (name: string): boolean => /llvmpipe|swiftshader|basic render/i.test(name);

/** `info.architecture` is no guide: Dawn calls an Apple GPU under Linux "software". */
export const isCpu = ({ info }: Capabilities): boolean => info.isFallbackAdapter || isCpuName(info.description);

/** Launches ask, and each field of `info` is a call into Dawn. */
const apples = new WeakMap<Capabilities, boolean>();

/** Metal names the vendor, and Mesa only the chip. */
export const isApple = (adapter: Capabilities): boolean =>
  apples.getOrInsertComputed(adapter, ({ info }) => /apple/i.test(`${info.vendor} ${info.device} ${info.description}`));

/** Narrower subgroups waste a GPU's scheduler, and wider ones than necessary leave each lane fewer registers. */
const NARROWEST_USEFUL = 16;

/** On AMD and Intel, the compiler picks each pipeline's subgroup size from a range, unless the kernel pins one. */
export function pinnedSubgroupSize({ info, features }: Capabilities): number | undefined {
  const { subgroupMinSize: min = 0, subgroupMaxSize: max = 0 } = info;
  if (!features.has(SUBGROUP_SIZE_CONTROL) || min === max) return undefined;
  return Math.min(Math.max(min, NARROWEST_USEFUL), max);
}

/** The size that a kernel's subgroups are sure to have, if there is one. */
export function exactSubgroupSize(adapter: Capabilities): number | undefined {
  const { subgroupMinSize: min, subgroupMaxSize: max } = adapter.info;
  return pinnedSubgroupSize(adapter) ?? (min === max ? min : undefined);
}

/** The largest workgroup that is sure to be a single subgroup, if that is worth using. */
export function subgroupLanes(adapter: Capabilities): number | undefined {
  const { subgroupMinSize: min = 0, subgroupMaxSize: max } = adapter.info;
  if (!adapter.features.has('subgroups')) return undefined;
  return pinnedSubgroupSize(adapter) ?? (min === max || min >= NARROWEST_USEFUL ? min : undefined);
}
