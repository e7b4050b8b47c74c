import type { Benchmark } from '../bench/benchmark';
import { KERNEL_BENCHMARKS } from '../bench/kernels';
import { modelBenchmarks } from '../bench/models';
import { coldStart } from './cold-start';
import { diskStore } from './disk';
import { packagePath } from './paths';

const reference = (family: string) => diskStore(packagePath('weights', 'reference', family));

/** Every benchmark, by the name of its group. */
export const benchmarkGroups = (): Map<string, Benchmark[]> =>
  new Map([
    ['kernels', KERNEL_BENCHMARKS],
    ['models', [...modelBenchmarks(reference), coldStart(reference('roberta'))]],
  ]);
