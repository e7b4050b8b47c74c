// The child process of trial.ts. It prints a verdict, or fails.

import { scope } from '../autograd/tape';
import { tensor } from '../autograd/tensor';
import { benchMatmul, FORMS, operandShapes } from '../bench/matmul';
import { Device } from '../gpu/device';
import { Random } from '../nn/random';
import { largestMagnitude } from '../numbers';
import { matmul } from '../ops/matmul';
import { findAdapters, isCpuName, requestAdapter } from './dawn';
import type { Verdict } from './trial';

/** Ragged edges, then vector loads with K split. */
const SHAPES = [
  [133, 75, 101],
  [200, 136, 1032],
] as const;

async function assertAgreement(device: Device): Promise<void> {
  const random = new Random('trial');
  for (const form of FORMS) {
    for (const shape of SHAPES) {
      const [got, want] = await Promise.all(
        scope(device, () => {
          const [a, b] = operandShapes(form, shape).map(([rows, columns]) =>
            tensor(device, random.uniform(rows * columns), [rows, columns], 'f16'),
          );
          return (['tensor', 'tiled'] as const).map((variant) => {
            device.kernels.matmul = variant;
            return matmul(a, b, { form, dtype: 'f32' }).read();
          });
        }),
      );
      const error = largestMagnitude(want.map((value, i) => value - got[i]));
      if (!(error <= 1e-4 * largestMagnitude(want)))
        throw new Error(`matmul.${form} differs from the portable kernel by ${error}`);
    }
  }
}

async function trial(name: string): Promise<Verdict> {
  await findAdapters(isCpuName(name), () => {});
  const device = await Device.request(await requestAdapter(name, true));
  if (!device.kernels.tiles.tensor) return { sound: true, speedup: 0 };
  await assertAgreement(device);
  const shape = device.cpu ? ([128, 128, 128] as const) : ([1024, 3072, 768] as const);
  device.kernels.matmul = 'tiled';
  const portable = await benchMatmul(device, 'nt', shape, 'f32');
  device.kernels.matmul = 'tensor';
  return { sound: true, speedup: portable.ms / (await benchMatmul(device, 'nt', shape, 'f16')).ms };
}

try {
  console.log(JSON.stringify(await trial(process.argv[2])));
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
