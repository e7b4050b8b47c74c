// Times every dispatch with GPU timestamps.

import { check, FUNCTION, having } from '../arguments';
import { RunError } from '../errors';
import { sum } from '../numbers';
import type { Stream } from './stream';

/** What a dispatch does. */
export interface Work extends Pick<Section, 'op'> {
  shape: string;
  flops: number;
  bytes: number;
}

/** What profiling needs of a Device. */
interface Profiled {
  name: string;
  gpu: GPUDevice;
  stream: Stream;
  profiler: Profiler | undefined;
  download(source: GPUBuffer, offset: number, bytes: number): Promise<ArrayBuffer>;
}

/** The part of a step that a dispatch belongs to. */
export interface Section {
  phase: 'forward' | 'backward' | 'optimizer';
  layer?: number;
  /** For an op whose kernel and shape would not tell: its benchmark's name, and its shape there. */
  op?: { name: string; shape: number[] };
}

export interface Sample extends Work, Section {
  kernel: string;
  /** Its id, unless the work was a copy. */
  pipeline?: number;
  /** Milliseconds on the GPU's clock. */
  start: number;
  ms: number;
}

export const total = (samples: readonly Sample[], key: 'ms' | 'flops' | 'bytes'): number =>
  sum(samples.map((sample) => sample[key]));

/** The most that one query set holds. */
const QUERIES = 4096;

export class Profiler {
  section: Section = { phase: 'forward' };
  private readonly dispatches: Omit<Sample, 'start' | 'ms'>[] = [];
  private readonly querySets: GPUQuerySet[] = [];

  constructor(private readonly device: Profiled) {
    if (!device.gpu.features.has('timestamp-query'))
      throw new RunError(`${device.name} has no timestamps, so its kernels cannot be timed.`);
  }

  /** Dispatches so far. */
  get count(): number {
    return this.dispatches.length;
  }

  next(kernel: string, work: Work, pipeline?: number): GPUComputePassTimestampWrites {
    const index =
      (2 * (this.dispatches.push({ kernel, pipeline, ...this.section, ...work, op: work.op ?? this.section.op }) - 1)) %
      QUERIES;
    if (index === 0)
      this.querySets.push(this.device.gpu.createQuerySet({ label: 'profile', type: 'timestamp', count: QUERIES }));
    const querySet = this.querySets[this.querySets.length - 1];
    return { querySet, beginningOfPassWriteIndex: index, endOfPassWriteIndex: index + 1 };
  }

  async collect(): Promise<Sample[]> {
    const { device } = this;
    if (!this.count) return [];
    const usage = 0x200 | 0x04; // query resolve, copy source
    const resolved = device.gpu.createBuffer({ label: 'timestamps', size: 8 * QUERIES * this.querySets.length, usage });
    this.querySets.forEach((querySet, index) => {
      const count = Math.min(QUERIES, 2 * this.dispatches.length - index * QUERIES);
      device.stream.commands().resolveQuerySet(querySet, 0, count, resolved, 8 * QUERIES * index);
    });
    const times = new BigInt64Array(await device.download(resolved, 0, 16 * this.dispatches.length));
    for (const spent of [resolved, ...this.querySets]) spent.destroy();
    return this.dispatches.map((dispatch, i) => ({
      ...dispatch,
      start: Number(times[2 * i] - times[0]) / 1e6,
      ms: Number(times[2 * i + 1] - times[2 * i]) / 1e6,
    }));
  }
}

/** Puts the dispatches of `work` in a section. */
export function within<Result>({ profiler }: Profiled, section: Partial<Section>, work: () => Result): Result {
  if (!profiler) return work();
  const outer = profiler.section;
  profiler.section = { ...outer, ...section };
  try {
    return work();
  } finally {
    profiler.section = outer;
  }
}

/** Runs `work`, and returns one sample per dispatch that it made. */
export async function profile(device: Profiled, work: () => unknown): Promise<Sample[]> {
  check('profile', 'the device', device, having('a Device', 'gpu'));
  check('profile', 'the work', work, FUNCTION);
  const profiler = new Profiler(device);
  device.profiler = profiler;
  try {
    await work();
  } finally {
    device.profiler = undefined;
    device.stream.commands();
  }
  return profiler.collect();
}
