// Times checked work, and turns the times into a line of results.

import { check, checkOptions, NUMBER } from '../arguments';
import { backward, scope } from '../autograd/tape';
import { variable } from '../autograd/tensor';
import { type Device, PRECISION, type Precision } from '../gpu/device';
import { profile, type Sample, total } from '../gpu/profiler';
import { RANDOM, Random } from '../nn/random';
import { quantile, range, sum } from '../numbers';
import { type Case, draw, drawInputs, upload, uploadInputs } from './case';
import { CASE, type CheckOptions, checkCase } from './check';

export interface Timing {
  /** The median of `runs`. */
  ms: number;
  minMs: number;
  maxMs: number;
  /** The distance between the quartiles, as a share of the median. */
  spread: number;
  runs: number;
  gflops: number;
  gbps: number;
}

/** These move an operand about for a matmul. Their time counts, but their work is none that was asked for. */
const OVERHEAD = /\/(copy|(\w+-)?pack|split-k-reduce)$/;

export const withoutOverhead = (samples: Sample[]): Sample[] => samples.filter(({ kernel }) => !OVERHEAD.test(kernel));

/** `samples` are those of one run. */
export function timingOf(times: number[], samples: Sample[]): Timing {
  const useful = withoutOverhead(samples);
  const [minMs, low, ms, high, maxMs] = range(5).map((quarter) => quantile(times, quarter / 4));
  const rate = (key: 'flops' | 'bytes') => total(useful, key) / ms / 1e6;
  return {
    ms,
    minMs,
    maxMs,
    spread: (high - low) / ms,
    runs: times.length,
    gflops: rate('flops'),
    gbps: rate('bytes'),
  };
}

const BUDGET_MS = 250;
const RUNS = { fewest: 5, most: 51 };

/** Each run's dispatches. The runs are submitted together, so that a GPU's clocks do not drop between them. */
export async function repeat(
  device: Device,
  work: () => unknown,
  limitMs = Number.POSITIVE_INFINITY,
): Promise<Sample[][]> {
  const once = () => scope(device, () => void work());
  const first = await profile(device, once);
  if (total(first, 'ms') > limitMs) return [first];
  const runs = Math.max(RUNS.fewest, Math.min(RUNS.most, Math.floor(BUDGET_MS / total(first, 'ms'))));
  const samples = await profile(device, () => range(runs).forEach(once));
  return range(runs).map((run) => samples.slice(run * first.length, (run + 1) * first.length));
}

/** The best of several batches, for work that timestamps cannot be trusted to cover. A GPU's are long enough to hide the wait. */
export async function fastestWallMs(device: Device, work: () => unknown): Promise<number> {
  const count = device.cpu ? 1 : 50;
  const times: number[] = [];
  await device.synchronize();
  while (times.length < RUNS.fewest || (times.length < RUNS.most && count * sum(times) < BUDGET_MS)) {
    const start = performance.now();
    for (const _ of range(count)) scope(device, () => void work());
    await device.synchronize();
    times.push((performance.now() - start) / count);
  }
  return Math.min(...times);
}

export const timingOfRuns = (runs: Sample[][]): Timing =>
  timingOf(
    runs.map((run) => total(run, 'ms')),
    runs[0],
  );

export interface BenchOptions extends Omit<CheckOptions, 'sampled'> {
  /** Work that takes longer than this is timed only once. */
  limitMs?: number;
}

/** The runs of a case's forward pass and then, if it has one, those of its backward pass. */
async function passesOf(
  device: Device,
  one: Case,
  values: Float32Array[],
  { precision, random, limitMs }: BenchOptions & { precision: Precision; random: Random },
): Promise<Sample[][][]> {
  const timed = (run: Sample[]) => run.filter(({ kernel }) => kernel.match(one.timed ?? ''));
  const inputs = uploadInputs(device, one, values, precision);
  const held = [...inputs];
  try {
    const forward = (await repeat(device, () => one.run(...inputs), limitMs)).map(timed);
    if (one.forwardOnly) return [forward];

    const seed = scope(device, () => {
      const { size, shape, dtype } = one.run(...inputs);
      return upload(device, draw(random, size, precision), shape, dtype);
    });
    const grads = inputs.map((input) => input.like());
    held.push(seed, ...grads);
    let forwardCount = 0;
    const forwardAndBack = () => {
      for (const [i, input] of inputs.entries()) variable(input, grads[i]).hasGrad = false;
      const start = device.profiler?.count ?? 0;
      const recorded = () => {
        const output = one.run(...inputs);
        forwardCount = (device.profiler?.count ?? 0) - start;
        return output;
      };
      backward(device, recorded, seed);
    };
    return [forward, (await repeat(device, forwardAndBack, limitMs)).map((run) => timed(run.slice(forwardCount)))];
  } finally {
    for (const value of held) value.dispose();
  }
}

/** Checks a case at the very shape that it then times, by GPU timestamps. */
export async function benchCase(
  device: Device,
  one: Case,
  options: BenchOptions = {},
): Promise<{ forward: Timing; backward?: Timing }> {
  check('benchCase', 'the case', one, CASE);
  checkOptions('benchCase', options, { precision: PRECISION, random: RANDOM, limitMs: NUMBER });
  const { precision = 'f32', random = new Random(one.name), limitMs } = options;
  const values = await checkCase(device, one, { precision, sampled: true, random });
  const [forward, backward] = (await passesOf(device, one, values, { precision, random, limitMs })).map(timingOfRuns);
  return backward ? { forward, backward } : { forward };
}

/** The dispatches of each pass that `benchCase` would time. Nothing is checked, so the device need not compute. */
export async function launchesOf(device: Device, one: Case, precision: Precision): Promise<Sample[][]> {
  const random = new Random(one.name);
  const once = { precision, random, limitMs: Number.NEGATIVE_INFINITY };
  return (await passesOf(device, one, drawInputs(one, random, precision), once)).map(([run]) => withoutOverhead(run));
}
