// The child process of trial.ts. It prints a verdict, or fails if it cannot reach one.

import { scope } from '../autograd/tape';
import { drawInputs, uploadInputs } from '../bench/case';
import { forwardProduct, type ProductShape } from '../bench/cases/matmul';
import { checkCase } from '../bench/check';
import { fastestWallMs } from '../bench/measure';
import { RunError } from '../errors';
import { isCpuName } from '../gpu/adapter';
import { portableVariant, tensorCoreVariant } from '../gpu/choice';
import { Device, type Precision } from '../gpu/device';
import { OUT_OF_MEMORY } from '../gpu/pool';
import { Random } from '../nn/random';
import { largestMagnitude } from '../numbers';
import { cast } from '../ops/combine';
import { FORMS, type Form, matmul } from '../ops/matmul/matmul';
import { findAdapters } from './adapters';
import { requestAdapter } from './dawn';
import type { Verdict } from './trial';

/** Ragged edges, then vector loads with K split. */
const SHAPES = [
  [133, 75, 101],
  [200, 136, 1032],
] as const;

/** The sums are f32 in both kernels, so they differ by rounding alone, which can tip an f16 result to its neighbour. */
const TOLERANCES = { f32: 1e-4, f16: 2 ** -10 };

/** Every element of the product, against the portable kernel's. */
async function assertAgrees(device: Device, form: Form, shape: ProductShape, dtype: Precision): Promise<void> {
  const one = forwardProduct(form, shape);
  const values = drawInputs(one, new Random('trial'), 'f16');
  const resultOn = (variant: string) =>
    scope(device, () => {
      device.kernels.matmul = variant;
      const [a, b] = uploadInputs(device, one, values, 'f16');
      return cast(matmul(a, b, { form, dtype }), 'f32').read();
    });
  // Tensor cores go first, or a kernel that wrote nothing would pass on the other's output.
  const [got, want] = [await resultOn(String(tensorCoreVariant(device.kernels))), await resultOn(portableVariant())];
  const error = largestMagnitude(got.map((value, i) => value - want[i]));
  if (!(error <= TOLERANCES[dtype] * largestMagnitude(want))) throw new RunError(`${one.name} is off by ${error}`);
}

async function check(device: Device): Promise<void> {
  // Two kernels also agree on a device that computes nothing, so the portable one must match float64 first.
  await checkCase(device, forwardProduct('nt', SHAPES[0]), { sampled: true });
  if (!tensorCoreVariant(device.kernels)) return;
  for (const form of FORMS)
    for (const shape of SHAPES)
      for (const dtype of ['f32', 'f16'] as const) await assertAgrees(device, form, shape, dtype);
}

async function speedupOf(device: Device): Promise<number> {
  const variant = tensorCoreVariant(device.kernels);
  if (!variant) return 0;
  device.kernels.matmul = variant;
  const timed = forwardProduct('nt', device.cpu ? [128, 128, 128] : [1024, 3072, 768]);
  const ms = (precision: Precision) => {
    const inputs = uploadInputs(device, timed, drawInputs(timed, new Random('trial'), precision), precision);
    return fastestWallMs(device, () => timed.run(...inputs));
  };
  return (await ms('f32')) / (await ms('f16'));
}

async function trial(name: string): Promise<Verdict> {
  await findAdapters(isCpuName(name), () => {});
  const device = await Device.request(await requestAdapter(name, true));
  try {
    await check(device);
  } catch (error) {
    // Another process can fill the GPU, or have it reset.
    const passing = !(error instanceof RunError) || error.message === OUT_OF_MEMORY || !(await device.recover());
    if (passing) throw error;
    return { sound: false, speedup: 0, fault: error.message.split('\n')[0] };
  }
  return { sound: true, speedup: await speedupOf(device) };
}

try {
  console.log(JSON.stringify(await trial(process.argv[2])));
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
