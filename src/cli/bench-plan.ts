// What `bench` was asked to time: each benchmark, at each shape, with each variant.

import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Benchmark, type Context, matchBenchmarks, precisionWith } from '../bench/benchmark';
import { InputError } from '../errors';
import { variants } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import { benchmarkGroups } from '../node/benchmarks';
import { openFile } from '../node/disk';
import { variantNames } from '../ops/register';
import type { AdapterOptions } from './options';

export interface PlanOptions extends AdapterOptions {
  precision?: Precision | 'auto';
  shape?: number[][];
  layers?: number;
  variant?: string[];
}

/** A script stands for the variants that it registers. */
async function namesOf(given: string): Promise<string[]> {
  if (!/\.m?js$/.test(given)) return [given];
  await openFile(given);
  const before = variantNames();
  await import(pathToFileURL(resolve(given)).href);
  const added = variantNames().filter((name) => !before.includes(name));
  if (!added.length)
    throw new InputError(`${given} calls neither registerMatmul nor registerAttention of this copy of versus.`);
  return added;
}

export interface Job {
  benchmark: Benchmark;
  /** By default, the benchmark's own. */
  shapes: number[][];
  /** Undefined stands for the device's own choice. */
  variants: (string | undefined)[];
}

/** `filter` is what the names of the results must contain. */
export async function planOf(wanted: string, options: PlanOptions): Promise<{ jobs: Job[]; filter: string }> {
  const names: string[] = [];
  for (const given of options.variant ?? []) names.push(...(await namesOf(given)));
  const groups = benchmarkGroups();
  const match = (shape?: number[], variant?: string) =>
    matchBenchmarks(groups, wanted, { shape, variant, layers: options.layers });
  for (const name of names) match(undefined, name);
  const jobs = new Map<Benchmark, Job>();
  for (const shape of options.shape ?? [undefined]) {
    for (const benchmark of match(shape).benchmarks) {
      const own = names.filter((name) => benchmark.varies?.includes(variants.has(name) ? 'matmul' : 'attention'));
      const job = jobs.get(benchmark) ?? { benchmark, shapes: [], variants: own.length ? own : [undefined] };
      if (shape) job.shapes.push(shape);
      jobs.set(benchmark, job);
    }
  }
  return { jobs: [...jobs.values()], filter: match().filter };
}

export function* turnsOf({ benchmark, shapes, variants }: Job, device: Device) {
  for (const shape of shapes.length ? shapes : benchmark.shapes(device))
    for (const variant of variants) yield { shape, variant };
}

/** Runs `work` with the device on this variant. */
export async function withVariant<Result>(
  device: Device,
  variant: string | undefined,
  { precision, layers }: PlanOptions,
  work: (context: Context) => Promise<Result>,
): Promise<Result> {
  const { kernels } = device;
  try {
    return await work({ device, precision: precisionWith(device, variant, precision), layers });
  } finally {
    device.kernels = kernels;
  }
}
