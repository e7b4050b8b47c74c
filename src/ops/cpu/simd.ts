import { type Capabilities, subgroupLanes } from '../../gpu/adapter';

/** The kernels for CPU drivers take a subgroup to be one SIMD register, so its width must be fixed. */
export const simdWidth = (adapter: Capabilities): number | undefined =>
  adapter.info.subgroupMinSize === adapter.info.subgroupMaxSize ? subgroupLanes(adapter) : undefined;
