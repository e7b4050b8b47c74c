// Checks, then times, one matrix product on the variant that training would use, with any packing included.

import { scope } from '../autograd/tape';
import { tensor } from '../autograd/tensor';
import { RunError } from '../errors';
import type { MatmulVariant } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import { profile } from '../gpu/profiler';
import { Random } from '../nn/random';
import { median, range, sum } from '../numbers';
import { variantFor } from '../ops/gemm/gemm';
import { matmul } from '../ops/matmul';

export const FORMS = ['nn', 'nt', 'tn'] as const;
export type Form = (typeof FORMS)[number];
export type ProductShape = readonly [m: number, n: number, k: number];

export interface Measurement {
  name: string;
  shape: string;
  precision: Precision;
  variant: MatmulVariant;
  /** The median of `runs`. */
  ms: number;
  minMs: number;
  maxMs: number;
  runs: number;
  gflops: number;
  gbps: number;
}

/** The products of one RoBERTa-base layer on 1,100 tokens: forward (nt), input gradient (nn), weight gradient (tn). */
export function modelShapes(form: Form, tokens = 1100): ProductShape[] {
  const layers = [
    [768, 2304],
    [768, 768],
    [768, 3072],
    [3072, 768],
  ];
  return layers.map(
    ([inputs, outputs]) =>
      ({ nt: [tokens, outputs, inputs], nn: [tokens, inputs, outputs], tn: [outputs, inputs, tokens] })[
        form
      ] as unknown as ProductShape,
  );
}

/** Throws unless a sample of c, with its last row and column, equals float64 sums over the host's copies. */
export function checkProduct(
  form: Form,
  [m, n, k]: ProductShape,
  [a, b, c]: ArrayLike<number>[],
  precision: Precision,
): void {
  const random = new Random('check');
  for (const sample of range(256)) {
    const [i, j] = [sample % 4 ? random.below(m) : m - 1, sample % 3 ? random.below(n) : n - 1];
    let want = 0;
    for (let p = 0; p < k; p++)
      want += a[form[0] === 'n' ? i * k + p : p * m + i] * b[form[1] === 'n' ? p * n + j : j * k + p];
    const allowed = 1e-6 * k + (precision === 'f16' ? 2 ** -10 * Math.abs(want) + 1e-3 : 1e-5);
    if (!(Math.abs(c[i * n + j] - want) <= allowed))
      throw new RunError(`matmul.${form} ${m}x${n}x${k} gave ${c[i * n + j]} at [${i}, ${j}], not ${want}.`);
  }
}

export function operandShapes(form: Form, [m, n, k]: ProductShape): [number[], number[]] {
  return [form[0] === 'n' ? [m, k] : [k, m], form[1] === 'n' ? [k, n] : [n, k]];
}

async function timeOnce(device: Device, work: () => void): Promise<number> {
  if (device.gpu.features.has('timestamp-query')) return sum((await profile(device, work)).map(({ ms }) => ms));
  const start = performance.now();
  work();
  await device.synchronize();
  return performance.now() - start;
}

const BUDGET_MS = 500;

export async function benchMatmul(
  device: Device,
  form: Form,
  shape: ProductShape,
  precision: Precision = 'f32',
): Promise<Measurement> {
  const [m, n, k] = shape;
  const random = new Random('bench');
  const [a, b] = operandShapes(form, shape).map(([rows, columns]) =>
    tensor(device, random.uniform(rows * columns), [rows, columns], precision),
  );
  try {
    const product = () => matmul(a, b, { form });
    checkProduct(
      form,
      shape,
      await Promise.all([a.read(), b.read(), scope(device, () => product().read())]),
      precision,
    );
    const times: number[] = [];
    while (times.length < 5 || (times.length < 51 && sum(times) < BUDGET_MS))
      times.push(await timeOnce(device, () => scope(device, () => void product())));
    const ms = median(times);
    const bytes = a.bytes + b.bytes + (a.bytes / k) * n;
    const spread = { minMs: Math.min(...times), maxMs: Math.max(...times), runs: times.length };
    const rates = { gflops: (2 * m * n * k) / ms / 1e6, gbps: bytes / ms / 1e6 };
    return {
      name: `matmul.${form}`,
      shape: shape.join('x'),
      precision,
      variant: variantFor(device, a, b),
      ms,
      ...spread,
      ...rates,
    };
  } finally {
    a.dispose();
    b.dispose();
  }
}
