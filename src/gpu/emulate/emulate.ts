// Makes a CPU driver pass for a GPU: it has that GPU's features and limits, and runs the kernels that were written for them.

import { InputError, RunError } from '../../errors';
import { type Capabilities, isCpu, SUBGROUP_MATRIX, SUBGROUP_SIZE_CONTROL } from '../adapter';
import { rewriteHalfConversions, vectorType } from '../wgsl';
import { EMULATED, type Emulated, GPUS, type Gpu } from './gpus';
import { replaceMatrices } from './matrices';
import { widenSubgroups } from './subgroups';

export interface Emulation {
  /** What the GPU would report. */
  adapter: Capabilities;
  /** What to ask of the driver, which then refuses whatever needs more. */
  descriptor: GPUDeviceDescriptor;
  translate(code: string): string;
}

/** Takes the name in any letter case. */
export function emulatedNamed(name: string): Emulated {
  const known = EMULATED.find((one) => one === String(name).toLowerCase());
  if (!known) throw new InputError(`versus cannot emulate "${name}", only ${EMULATED.join(', ')}.`);
  return known;
}

/** Drops the bits that f16 has no room for, after which the driver's own conversion is exact. */
const truncateToHalf = (code: string): string =>
  rewriteHalfConversions(
    code,
    (components, value) => `emulated_half${components}(${vectorType('f32', components)}(${value}))`,
    (components) => {
      const [half, float, word] = ['f16', 'f32', 'u32'].map((scalar) => vectorType(scalar, components));
      return `
fn emulated_half${components}(x: ${float}) -> ${half} {
  let bits = bitcast<${word}>(x);
  let normal = clamp(bitcast<${float}>(bits & ${word}(0xffffe000)), ${float}(-65504), ${float}(65504));
  let finite = select(normal, trunc(x * 0x1p24f) * 0x1p-24f, abs(x) < ${float}(0x1p-14f));
  return ${half}(select(finite, x, (bits & ${word}(0x7f800000)) == ${word}(0x7f800000)));
}`;
    },
  );

/** An unpinned kernel gets the widest subgroups, which is the choice that our kernels are least likely to expect. */
function subgroupSizeOf(code: string, name: string, [min, max]: [number, number]): number {
  const size = Number(/@subgroup_size\((\d+)/.exec(code)?.[1] ?? max);
  if (size < min || size > max) throw new RunError(`The emulated ${name} GPU has no subgroups of ${size}.`);
  return size;
}

export function emulate(driver: GPUAdapter, name: Emulated, gpu: Gpu = GPUS[name]): Emulation {
  const { subgroups, matrices = [], storageBuffers, truncates } = gpu;
  if (!isCpu(driver)) throw new InputError('Only a CPU driver emulates a GPU. Leave out --device, or --emulate.');
  const native: GPUFeatureName[] = subgroups ? ['shader-f16', 'subgroups', 'timestamp-query'] : [];
  const missing = native.filter((feature) => !driver.features.has(feature));
  if (missing.length)
    throw new InputError(
      `This CPU driver has no ${missing.join(' or ')}, so it can emulate only "minimum". Use lavapipe.`,
    );

  const { maxBufferSize, maxStorageBufferBindingSize, maxStorageBuffersPerShaderStage } = driver.limits;
  // Limits that are not asked for keep WebGPU's defaults. That includes offsets of 256 bytes, as on Metal and Direct3D.
  const requiredLimits = subgroups && {
    maxBufferSize,
    maxStorageBufferBindingSize,
    maxStorageBuffersPerShaderStage: Math.min(storageBuffers, maxStorageBuffersPerShaderStage),
    maxComputeWorkgroupStorageSize: 32 * 1024,
  };
  const [subgroupMinSize, subgroupMaxSize] = subgroups ?? [];
  const features = [
    ...native,
    ...(subgroups ? [SUBGROUP_SIZE_CONTROL] : []),
    ...(matrices.length ? [SUBGROUP_MATRIX] : []),
  ];
  const info = { subgroupMinSize, subgroupMaxSize, subgroupMatrixConfigs: matrices };
  return {
    adapter: { info: { description: name, isFallbackAdapter: false, ...info }, features: new Set(features) },
    descriptor: { requiredFeatures: native, requiredLimits },
    translate(source) {
      if (!subgroups) return source;
      const code = truncates ? truncateToHalf(source) : source;
      if (!/\bsubgroup/.test(code)) return code;
      const size = subgroupSizeOf(code, name, subgroups);
      return widenSubgroups(replaceMatrices(code, name, matrices, size), size, driver.info.subgroupMinSize ?? 1);
    },
  };
}
