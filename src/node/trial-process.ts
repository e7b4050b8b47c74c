// The child process of trial.ts. It prints a verdict, or fails.

import { matmulCase, type ProductShape } from '../bench/cases/matmul';
import { checkCase } from '../bench/check';
import { benchCase } from '../bench/measure';
import { Device, type Precision } from '../gpu/device';
import { FORMS } from '../ops/matmul';
import { findAdapters, isCpuName, requestAdapter } from './dawn';
import type { Verdict } from './trial';

/** Ragged edges, then vector loads with K split. */
const SHAPES = [
  [133, 75, 101],
  [200, 136, 1032],
] as const;

async function trial(name: string): Promise<Verdict> {
  await findAdapters(isCpuName(name), () => {});
  const device = await Device.request(await requestAdapter(name, true));
  if (!device.kernels.tiles.tensor) return { sound: true, speedup: 0 };
  const product = (form: (typeof FORMS)[number], shape: ProductShape) => ({
    ...matmulCase(form, shape),
    forwardOnly: true,
  });
  device.kernels.matmul = 'tensor';
  for (const form of FORMS) {
    for (const shape of SHAPES)
      await checkCase(device, product(form, shape), { precision: 'f16', sampled: shape[2] > 200 });
  }
  const timed = product('nt', device.cpu ? [128, 128, 128] : [1024, 3072, 768]);
  const ms = async (precision: Precision) => (await benchCase(device, timed, { precision })).forward.ms;
  return { sound: true, speedup: (await ms('f32')) / (await ms('f16')) };
}

try {
  console.log(JSON.stringify(await trial(process.argv[2])));
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
