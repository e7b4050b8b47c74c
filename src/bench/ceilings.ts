// The most that an adapter computes and copies, measured, for benchmarks to be shares of.

import { type Tensor, tensor } from '../autograd/tensor';
import type { Device } from '../gpu/device';
import type { Settings } from '../gpu/template';
import { Random } from '../nn/random';
import { combineInto } from '../ops/combine';
import { launch } from '../ops/launch';
import { repeat, timingOfRuns } from './measure';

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
  const [groups, rounds, CHAINS, STEPS] = [device.cpu ? 64 : 8192, 128, 12, 64];
  const flops = groups * rounds * CHAINS * STEPS * flopsPerStep;
  const options = { settings: { ...settings, CHAINS, STEPS }, tensors: { y }, params: { rounds }, flops };
  return peak(device, 'gflops', () => launch(device, 'bench/ceiling', groups, options));
}

export async function measureCeilings(device: Device): Promise<Ceilings> {
  const { matmul, tiles } = device.kernels;
  // Larger than any cache, and small enough to stay finite however often it is multiplied.
  const x = tensor(device, new Random('ceilings').uniform(device.cpu ? 2 ** 24 : 2 ** 26, 0.1));
  const y = x.like();
  const copy = () => {
    const [from, to] = [x.block.allocation, y.block.allocation];
    device.timed('copy', { shape: '', flops: 0, bytes: 2 * x.bytes }, () =>
      device.stream.commands(from, to).copyBufferToBuffer(from.handle, 0, to.handle, 0, x.bytes),
    );
  };
  try {
    const gbps = Math.max(await peak(device, 'gbps', copy), await peak(device, 'gbps', () => combineInto(y, x)));
    const gflops = await multiplyAdds(y, { THREADS: 256 }, 2 * 256);
    if (matmul !== 'tensor' || !tiles.tensor) return { gflops, gbps };
    const { LANES, FRAGMENT_M, FRAGMENT_N, FRAGMENT_K } = tiles.tensor;
    const settings = { ...tiles.tensor, THREADS: LANES };
    return { gflops, tensorGflops: await multiplyAdds(y, settings, 2 * FRAGMENT_M * FRAGMENT_N * FRAGMENT_K), gbps };
  } finally {
    x.dispose();
    y.dispose();
  }
}
