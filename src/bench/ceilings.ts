// The most that an adapter computes and copies, measured, for benchmarks to be shares of.

import { type Tensor, tensor } from '../autograd/tensor';
import { type Tile, variantNamed } from '../gpu/choice';
import type { Device } from '../gpu/device';
import type { Settings } from '../gpu/template';
import { Random } from '../nn/random';
import { combineInto } from '../ops/combine';
import { launch } from '../ops/launch';
import { fastestWallMs, repeat, timingOfRuns } from './measure';

export interface Ceilings {
  /** f32 multiply-adds with no loads. */
  gflops: number;
  /** The same on tensor cores, if they are in use. */
  tensorGflops?: number;
  /** Bytes read plus bytes written, by the faster of a kernel and the driver's own copy. */
  gbps: number;
}

/** A ceiling is the best run, since noise only ever lowers it. */
async function peak(device: Device, rate: 'gflops' | 'gbps', work: () => unknown): Promise<number> {
  const timing = timingOfRuns(await repeat(device, work));
  return (timing[rate] * timing.ms) / timing.minMs;
}

function multiplyAdds(y: Tensor, settings: Settings, flopsPerStep: number): Promise<number> {
  const { device } = y;
  // Emulated matrices are slow to compile and to run, and their rate says nothing about a GPU.
  const [rounds, STEPS] = device.emulates && settings.FRAGMENT_M ? [8, 1] : [128, 64];
  const [groups, CHAINS] = [device.cpu ? 64 : 8192, 12];
  const flops = groups * rounds * CHAINS * STEPS * flopsPerStep;
  const options = { settings: { ...settings, CHAINS, STEPS }, tensors: { y }, params: { rounds }, flops };
  return peak(device, 'gflops', () => launch(device, 'bench/ceiling', groups, options));
}

function matrixMultiplyAdds(y: Tensor, tile: Tile, OPERAND: string): Promise<number> {
  // Dawn wants a workgroup with matrices to hold a whole number of the widest subgroups, whatever size is pinned.
  const THREADS = Math.max(tile.LANES, y.device.adapter.info.subgroupMaxSize ?? 0);
  const flopsPerStep = 2 * tile.FRAGMENT_M * tile.FRAGMENT_N * tile.FRAGMENT_K * (THREADS / tile.LANES);
  return multiplyAdds(y, { ...tile, THREADS, OPERAND }, flopsPerStep);
}

export async function measureCeilings(device: Device): Promise<Ceilings> {
  const { matmul, tiles } = device.kernels;
  // Larger than any cache, and small enough to stay finite however often it is multiplied.
  const x = tensor(device, new Random('ceilings').uniform(device.cpu ? 2 ** 24 : 2 ** 26, 0.1));
  const y = x.like();
  const copy = () => {
    const [from, to] = [x.storage.allocation, y.storage.allocation];
    device.stream.commands(from, to).copyBufferToBuffer(from.handle, 0, to.handle, 0, x.bytes);
  };
  try {
    // Only empty passes could put timestamps around a copy, and Metal gives those none.
    const copied = (2 * x.bytes) / (await fastestWallMs(device, copy)) / 1e6;
    const gbps = Math.max(copied, await peak(device, 'gbps', () => combineInto(y, x)));
    const gflops = await multiplyAdds(y, { THREADS: 256 }, 2 * 256);
    const { matrices } = variantNamed(matmul);
    const tile = matrices && tiles[matmul];
    if (!tile) return { gflops, gbps };
    return { gflops, tensorGflops: await matrixMultiplyAdds(y, tile, matrices), gbps };
  } finally {
    x.dispose();
    y.dispose();
  }
}
