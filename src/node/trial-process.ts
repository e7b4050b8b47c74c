// The child process of trial.ts. It prints a verdict, or fails.

import { scope } from '../autograd/tape';
import { drawInputs, uploadInputs } from '../bench/case';
import { matmulCase, type ProductShape } from '../bench/cases/matmul';
import { benchCase } from '../bench/measure';
import { RunError } from '../errors';
import type { MatmulVariant } from '../gpu/choice';
import { Device, type Precision } from '../gpu/device';
import { Random } from '../nn/random';
import { largestMagnitude } from '../numbers';
import { FORMS, type Form, matmul } from '../ops/matmul';
import { findAdapters, isCpuName, requestAdapter } from './dawn';
import type { Verdict } from './trial';

/** Ragged edges, then vector loads with K split. */
const SHAPES = [
  [133, 75, 101],
  [200, 136, 1032],
] as const;

/** The sums are f32 in both kernels, so they differ by rounding alone. */
const TOLERANCE = 1e-4;

const product = (form: Form, shape: ProductShape) => ({ ...matmulCase(form, shape), forwardOnly: true });

/** Every element of the product, against the portable kernel's. */
async function assertAgrees(device: Device, form: Form, shape: ProductShape): Promise<void> {
  const one = product(form, shape);
  const values = drawInputs(one, new Random('trial'), 'f16');
  const resultOn = (variant: MatmulVariant) =>
    scope(device, () => {
      device.kernels.matmul = variant;
      const [a, b] = uploadInputs(device, one, values, 'f16');
      return matmul(a, b, { form, dtype: 'f32' }).read();
    });
  // Tensor cores go first, or a kernel that wrote nothing would pass on the other's output.
  const [got, want] = [await resultOn('tensor'), await resultOn('tiled')];
  const error = largestMagnitude(got.map((value, i) => value - want[i]));
  if (!(error <= TOLERANCE * largestMagnitude(want))) throw new RunError(`${one.name} is off by ${error}`);
}

async function trial(name: string): Promise<Verdict> {
  await findAdapters(isCpuName(name), () => {});
  const device = await Device.request(await requestAdapter(name, true));
  if (!device.kernels.tiles.tensor) return { sound: true, speedup: 0 };
  for (const form of FORMS) for (const shape of SHAPES) await assertAgrees(device, form, shape);
  device.kernels.matmul = 'tensor';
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
