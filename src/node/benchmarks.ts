import type { Benchmark, Context } from '../bench/benchmark';
import { KERNEL_BENCHMARKS } from '../bench/kernels';
import { modelBenchmarks } from '../bench/models';
import { RunError } from '../errors';
import { required } from '../formats/files';
import { readSafetensors } from '../formats/safetensors';
import { openCheckpoint } from '../models/checkpoint';
import { verify } from '../verify/verify';
import { coldStart } from './cold-start';
import { diskStore } from './disk';
import { packagePath } from './paths';

const reference = (family: string) => diskStore(packagePath('weights', 'reference', family));

/** Seeded weights have no stored outputs, so the same code is checked on the family's small reference checkpoint. */
async function assertMatchesPytorch({ device, precision }: Context, family: string): Promise<void> {
  const folder = reference(family);
  const expected = await readSafetensors(await required(folder, 'reference.safetensors'));
  const { tensors } = await verify(device, await openCheckpoint(folder), expected, { precision });
  const failed = tensors.find(({ passed }) => !passed);
  if (failed) throw new RunError(`${failed.name} of ${folder.name} differs from PyTorch's, so nothing was timed.`);
}

/** Every benchmark, by the name of its group. */
export const benchmarkGroups = (): Map<string, Benchmark[]> =>
  new Map([
    ['kernels', KERNEL_BENCHMARKS],
    ['models', [...modelBenchmarks(assertMatchesPytorch), coldStart(reference('roberta'))]],
  ]);
