// Checks tensor cores against the portable kernel, and times them against it.

import { z } from 'zod';
import { scope } from '../autograd/tape';
import { RunError } from '../errors';
import { matrixVariant, portableVariant, variantNamed } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import { OUT_OF_MEMORY } from '../gpu/pool';
import { Random } from '../nn/random';
import { largestMagnitude } from '../numbers';
import { cast } from '../ops/combine';
import { FORMS, type Form, matmul } from '../ops/matmul/matmul';
import { drawInputs, uploadInputs } from './case';
import { forwardMatmul, type MatmulShape } from './cases/matmul';
import { checkCase } from './check';
import { fastestWallMs } from './measure';

export const Verdict = z.object({
  /** Whether the adapter runs with the experimental features on, and tensor cores, if it has them, give right results. */
  sound: z.boolean(),
  /** How many times faster tensor cores are than the portable f32 kernel; 0 if there are none. */
  speedup: z.number(),
  /** Why it is not sound. */
  fault: z.string().optional(),
});
export type Verdict = z.output<typeof Verdict>;

/** Ragged edges, then vector loads with K split. */
const SHAPES = [
  [133, 75, 101],
  [200, 136, 1032],
] as const;

/** The sums are f32 in both kernels, so they differ by rounding alone, which can tip an f16 result to its neighbour. */
const TOLERANCES = { f32: 1e-4, f16: 2 ** -10 };

const operandsOf = ({ kernels }: Device): Precision => variantNamed(String(matrixVariant(kernels))).matrices ?? 'f32';

/** Every element of the result, against the portable kernel's. */
async function assertAgrees(device: Device, form: Form, shape: MatmulShape, dtype: Precision): Promise<void> {
  const one = forwardMatmul(form, shape);
  const values = drawInputs(one, new Random('trial'), 'f16');
  const resultOn = (variant: string) =>
    scope(device, () => {
      device.kernels.matmul = variant;
      const [a, b] = uploadInputs(device, one, values, operandsOf(device));
      return cast(matmul(a, b, { form, dtype }), 'f32').read();
    });
  // Tensor cores go first, or a kernel that wrote nothing would pass on the other's output.
  const [got, want] = [await resultOn(String(matrixVariant(device.kernels))), await resultOn(portableVariant())];
  const error = largestMagnitude(got.map((value, i) => value - want[i]));
  if (!(error <= TOLERANCES[dtype] * largestMagnitude(want))) throw new RunError(`${one.name} is off by ${error}`);
}

async function check(device: Device): Promise<void> {
  // Two kernels also agree on a device that computes nothing, so the portable one must match float64 first.
  await checkCase(device, forwardMatmul('nt', SHAPES[0]), { sampled: true });
  if (!matrixVariant(device.kernels)) return;
  for (const form of FORMS)
    for (const shape of SHAPES)
      for (const dtype of ['f32', 'f16'] as const) await assertAgrees(device, form, shape, dtype);
}

async function speedupOf(device: Device): Promise<number> {
  const variant = matrixVariant(device.kernels);
  if (!variant) return 0;
  const timed = forwardMatmul('nt', device.cpu ? [128, 128, 128] : [1024, 3072, 768]);
  const ms = (matmul: string, precision: Precision) => {
    device.kernels.matmul = matmul;
    const inputs = uploadInputs(device, timed, drawInputs(timed, new Random('trial'), precision), precision);
    return fastestWallMs(device, () => timed.run(...inputs));
  };
  return (await ms(portableVariant(), 'f32')) / (await ms(variant, operandsOf(device)));
}

/** Throws if it cannot reach a verdict. */
export async function trial(device: Device): Promise<Verdict> {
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
