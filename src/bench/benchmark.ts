// What `bench` runs, and the report that it makes.

import { InputError } from '../errors';
import { variants } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import type { Sample } from '../gpu/profiler';
import { useVariant, variantNames } from '../ops/register';
import type { Ceilings } from './ceilings';
import type { Timing } from './measure';

export interface Context {
  device: Device;
  precision: Precision;
  /** Shortens the whole models. */
  layers?: number;
  /** The most tokens that a model's vocabulary may have. */
  vocabulary?: number;
}

export interface Measured extends Timing {
  name: string;
  shape: string;
  variant: string;
  /** Of whole models only. */
  tokensPerSecond?: number;
  dispatches?: number;
  /** The share of GPU time that is in no matmul kernel. */
  outsideMatmul?: number;
  peakMiB?: number;
}

export interface Result extends Measured {
  precision: Precision;
  computeShare: number;
  copyShare: number;
}

export interface Benchmark {
  /** What a filter matches. */
  names: string[];
  /** What `--shape` gives, such as MxNxK. */
  axes: string;
  /** An empty shape stands for a workload that `--shape` cannot name. */
  shapes(device: Device): (readonly number[])[];
  /** How many of those come first because the models use them. By default 1. */
  modelShapes?: number;
  /** The ops in it that have variants. */
  varies?: ('matmul' | 'attention')[];
  /** The number of elements in the largest tensor. */
  elements(shape: readonly number[]): number;
  run(context: Context, shape: readonly number[]): Promise<Measured[]>;
  /** The dispatches that `run` would time, with nothing checked. */
  launches?(
    context: Context,
    shape: readonly number[],
  ): Promise<{ name: string; variant: string; samples: Sample[] }[]>;
}

const MAX_ELEMENTS = 2 ** 28;

/** The benchmarks that match `filter` and, if there is a shape, take one like it. */
export function selectBenchmarks(all: Benchmark[], filter: string, shape?: readonly number[]): Benchmark[] {
  const named = all.filter(({ names }) => names.some((name) => name.includes(filter)));
  if (!named.length)
    throw new InputError(
      `No benchmark matches "${filter}". There are ${all.flatMap(({ names }) => names).join(', ')}.`,
    );
  if (!shape) return named;
  // With no filter, a shape is a matmul's.
  const matmuls = named.filter(({ names }) => names[0].startsWith('matmul'));
  const meant = filter || !matmuls.length ? named : matmuls;
  const fitting = meant.filter(({ axes }) => axes && axes.split('x').length === shape.length);
  if (!fitting.length) {
    const forms = meant.map(({ names, axes }) => `${names[0].split('.')[0]} takes ${axes || 'none'}`);
    throw new InputError(`--shape ${shape.join('x')} does not fit: ${[...new Set(forms)].join(', ')}.`);
  }
  if (fitting.some(({ elements }) => elements(shape) > MAX_ELEMENTS))
    throw new InputError(
      `--shape ${shape.join('x')} is over the limit of what can be checked, such as ${MAX_ELEMENTS} elements in a tensor.`,
    );
  return fitting;
}

/** `wanted` is a group's name, or part of a benchmark's. `filter` is what the names of its results must contain. */
export function matchBenchmarks(
  groups: Map<string, Benchmark[]>,
  wanted: string,
  { shape, variant, layers }: { shape?: readonly number[]; variant?: string; layers?: number },
) {
  if (variant && !variantNames().includes(variant))
    throw new InputError(`There is no variant "${variant}". There are ${variantNames().join(', ')}.`);
  const group = groups.get(wanted.toLowerCase());
  const filter = group ? '' : wanted.toLowerCase();
  const benchmarks = selectBenchmarks(group ?? [...groups.values()].flat(), filter, shape);
  const op = variant && (variants.has(variant) ? 'matmul' : 'attention');
  if (op && !benchmarks.some(({ varies }) => varies?.includes(op)))
    throw new InputError(`--variant chooses ${op}'s kernel, which "${wanted}" does not use. Leave it out.`);
  if (layers && !benchmarks.some((benchmark) => groups.get('models')?.includes(benchmark)))
    throw new InputError(`--layers shortens whole models, and "${wanted}" is none. Leave it out.`);
  return { filter, benchmarks };
}

/** Makes the device use `variant`, if there is one. Returns the precision to run in. */
export function precisionWith(device: Device, variant?: string, precision: Precision | 'auto' = 'auto'): Precision {
  if (variant) useVariant(device, variant);
  if (variant && variants.get(variant)?.matrices === 'f16' && precision === 'f32')
    throw new InputError(`The ${variant} variant takes f16. Leave out --precision f32.`);
  return device.resolve(precision);
}

export function resultOf(measured: Measured, precision: Precision, ceilings: Ceilings): Result {
  const { name, shape, variant, ...figures } = measured;
  const compute = (variants.get(variant)?.matrices && ceilings.tensorGflops) || ceilings.gflops;
  const shares = { computeShare: figures.gflops / compute, copyShare: figures.gbps / ceilings.gbps };
  return { name, shape, precision, variant, ...figures, ...shares };
}
