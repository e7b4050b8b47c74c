// The benchmarks of whole models. They are timed by the wall clock, since the host's part counts too.

import { RunError } from '../errors';
import { isCpu } from '../gpu/adapter';
import { chooseKernels } from '../gpu/choice';
import { profile, type Sample, total } from '../gpu/profiler';
import { product, range, sum } from '../numbers';
import type { Benchmark, Context, Measured } from './benchmark';
import { timingOf } from './measure';
import {
  COMPSENT_LENGTHS,
  cortStep,
  decoding,
  type Family,
  familyStep,
  gcreStep,
  inference,
  OTHER_CONFIGS,
  type Workload,
} from './workloads';

const BUDGET_MS = 2000;

export async function wallTimes(work: () => Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  while (times.length < 3 || (times.length < 31 && sum(times) < BUDGET_MS)) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return times;
}

function outsideMatmul(samples: Sample[]): number {
  const others = samples.filter(({ kernel }) => !/^(matmul\/|cpu\/(?!condense)[\w-]+$)/.test(kernel));
  return total(others, 'ms') / total(samples, 'ms');
}

async function timeWorkload({ device }: Context, { run, tokens }: Workload<unknown>) {
  const output = await run();
  const numbers = Object.values(output as object).flat();
  if (numbers.some((value) => !Number.isFinite(Number(value))))
    throw new RunError('A model gave a value that is not finite.');
  const samples = await profile(device, run);
  const timing = timingOf(await wallTimes(run), samples);
  const figures = {
    dispatches: samples.length,
    outsideMatmul: outsideMatmul(samples),
    peakMiB: device.pool.peakBytes / 2 ** 20,
  };
  return { variant: device.kernels.matmul, ...timing, tokensPerSecond: (1000 * tokens) / timing.ms, ...figures };
}

/** What bounds a fast GPU: the time to record and submit a step in a GPU's kernels, each of which returns at once. */
async function timeHost({ device }: Context, { run }: Workload<unknown>) {
  const { kernels, stream } = device;
  if (isCpu(device.adapter)) device.kernels = chooseKernels(device.adapter, false);
  stream.dryRun = true;
  try {
    const samples = await profile(device, run);
    const times: number[] = [];
    for (const _ of range(200)) {
      const start = performance.now();
      const finished = run();
      times.push(performance.now() - start);
      await finished;
    }
    // JavaScript reaches its full speed only after many steps.
    return { variant: device.kernels.matmul, ...timingOf(times.slice(100), []), dispatches: samples.length };
  } finally {
    device.kernels = kernels;
    stream.dryRun = false;
  }
}

/** `check` throws unless a model family computes what it should. */
export function modelBenchmarks(check: (context: Context, family: string) => Promise<void>): Benchmark[] {
  const benchmark = (
    name: string,
    family: string,
    make: (context: Context, lengths: readonly number[]) => Workload<unknown>,
    shapes: number[][],
    time: (context: Context, workload: Workload<unknown>) => Promise<Omit<Measured, 'name' | 'shape'>> = timeWorkload,
  ): Benchmark => {
    const using = async <Result>(
      context: Context,
      [batch, length]: readonly number[],
      work: (workload: Workload<unknown>) => Promise<Result>,
    ) => {
      context.device.pool.trim();
      const workload = make(context, batch ? Array(batch).fill(length) : COMPSENT_LENGTHS);
      return work(workload).finally(workload.dispose);
    };
    return {
      names: [name],
      axes: 'BATCHxLENGTH',
      shapes: () => shapes,
      modelShapes: shapes.length,
      varies: ['matmul', 'attention'],
      elements: (shape) => 3072 * product(shape),
      async run(context, shape) {
        await check(context, family);
        const timing = await using(context, shape, (workload) => time(context, workload));
        const layers = context.layers ? `, ${context.layers} layers` : '';
        return [{ name, shape: `${shape.join('x') || 'compsent-19'}${layers}`, ...timing }];
      },
      async launches(context, shape) {
        const samples = await using(context, shape, ({ run }) => profile(context.device, run));
        return [{ name, variant: context.device.kernels.matmul, samples }];
      },
    };
  };
  return [
    benchmark('step.cort', 'roberta', cortStep, [[]]),
    benchmark('step.gcre', 'gpt2', gcreStep, [[8, 48]]),
    ...(Object.keys(OTHER_CONFIGS) as Family[]).map((family) =>
      benchmark(`step.${family}`, family, (context, lengths) => familyStep(family, context, lengths), [[16, 34]]),
    ),
    benchmark('host', 'roberta', cortStep, [[]], timeHost),
    benchmark('inference', 'roberta', inference, [
      [1, 32],
      [32, 32],
    ]),
    benchmark('decode', 'gpt2', decoding, [
      [1, 24],
      [32, 24],
    ]),
    benchmark('generate.llama', 'llama', (context, lengths) => decoding(context, lengths, 'llama'), [[1, 24]]),
  ];
}
