// Profiles the steps of a command, and sums them up.

import type { Device, Step, StepRunner } from '../gpu/device';
import { profile, type Sample, total } from '../gpu/profiler';
import { groupBy, sum } from '../numbers';
import { benchArguments } from './leads';

export interface TimedStep {
  tokens: number;
  /** On the host's clock. */
  start: number;
  ms: number;
  /** The part of `ms` that was not spent waiting for the GPU. */
  hostMs: number;
  /** Empty unless the step was profiled. */
  samples: Sample[];
}

export class StepProfile {
  readonly profiled: TimedStep[] = [];
  readonly unprofiled: TimedStep[] = [];
  /** The last warm-up step of training, profiled in case no other follows. */
  readonly warm: TimedStep[] = [];
  private seen = 0;

  /** Looks at `steps` steps of this kind after `warmup` others, and lets the rest pass. */
  constructor(
    private readonly device: Device,
    private readonly kind: Step['kind'],
    private readonly limits: { warmup: number; steps: number },
  ) {}

  readonly run: StepRunner = async ({ kind, tokens }, work) => {
    const { warmup, steps } = this.limits;
    if (kind !== this.kind || this.unprofiled.length === steps) return work();
    // A training step cannot be repeated, so profiled and unprofiled ones take turns.
    if (kind === 'train') {
      const turn = this.seen++ - warmup;
      if (turn < -1) return work();
      return this.time(tokens, work, turn < 0 ? this.warm : turn % 2 ? this.unprofiled : this.profiled);
    }
    for (; this.seen < warmup; this.seen++) await work();
    await this.time(tokens, work, this.profiled);
    return this.time(tokens, work, this.unprofiled);
  };

  private async time<Result>(tokens: number, work: () => Promise<Result>, list: TimedStep[]): Promise<Result> {
    const { device } = this;
    await device.synchronize();
    const step: TimedStep = { tokens, start: performance.now(), ms: 0, hostMs: 0, samples: [] };
    let result: Result | undefined;
    const timed = async () => {
      const waited = device.waitedMs;
      result = await work();
      step.ms = performance.now() - step.start;
      step.hostMs = step.ms - (device.waitedMs - waited);
    };
    if (list === this.unprofiled) await timed();
    else step.samples = await profile(device, timed);
    list.push(step);
    return result as Result;
  }
}

const meanOf = (steps: TimedStep[], figure: (step: TimedStep) => number) => sum(steps.map(figure)) / steps.length;

/** Calls and times are means per profiled step. */
function grouped(steps: TimedStep[], keyOf: (sample: Sample) => { kernel: string; shape?: string; op?: string }) {
  const samples = steps.flatMap((step) => step.samples);
  const groups = groupBy(samples, (sample) => JSON.stringify(keyOf(sample)));
  const all = total(samples, 'ms');
  const lines = groups.map((own) => {
    const ms = total(own, 'ms');
    const rates = { gflops: total(own, 'flops') / ms / 1e6, gbps: total(own, 'bytes') / ms / 1e6 };
    return {
      ...keyOf(own[0]),
      bench: benchArguments(own.reduce((a, b) => (b.ms > a.ms ? b : a))),
      calls: own.length / steps.length,
      ms: ms / steps.length,
      share: ms / all,
      ...rates,
    };
  });
  return lines.sort((a, b) => b.ms - a.ms);
}

export function summarise({ profiled, unprofiled }: StepProfile) {
  const means = (steps: TimedStep[]) => ({
    steps: steps.length,
    tokens: meanOf(steps, ({ tokens }) => tokens),
    ms: meanOf(steps, ({ ms }) => ms),
    hostMs: meanOf(steps, ({ hostMs }) => hostMs),
  });
  return {
    profiled: {
      ...means(profiled),
      gpuMs: meanOf(profiled, ({ samples }) => total(samples, 'ms')),
      dispatches: meanOf(profiled, ({ samples }) => samples.length),
    },
    unprofiled: unprofiled.length ? means(unprofiled) : undefined,
    kernels: grouped(profiled, ({ kernel }) => ({ kernel })),
    shapes: grouped(profiled, ({ kernel, shape, op }) => ({ kernel, shape, op: op?.name })),
  };
}

/** Neighbours with the same name, as one span each. Those with none are left out. */
function spansBy(samples: Sample[], nameOf: (sample: Sample) => string | undefined) {
  const spans: { name?: string; start: number; end: number }[] = [];
  for (const sample of samples) {
    const [name, end, last] = [nameOf(sample), sample.start + sample.ms, spans.at(-1)];
    if (last && last.name === name) last.end = Math.max(last.end, end);
    else spans.push({ name, start: sample.start, end });
  }
  return spans.filter(({ name }) => name);
}

/** Chrome's trace format, which Perfetto opens. The GPU has a clock of its own, so a step's first dispatch is put at its start. */
export function traceOf({ profiled, unprofiled }: StepProfile, adapter: string) {
  const track = (tid: number, name: string) => ({ ph: 'M', name: 'thread_name', pid: 1, tid, args: { name } });
  const span = (tid: number, name: string, start: number, ms: number, args: object) => ({
    ph: 'X',
    name,
    pid: 1,
    tid,
    ts: Math.round(1000 * start),
    dur: Math.round(1000 * (start + ms)) - Math.round(1000 * start),
    args,
  });
  const steps = [...profiled, ...unprofiled].flatMap(({ start, ms, tokens, hostMs, samples }) => [
    span(1, samples.length ? 'profiled step' : 'unprofiled step', start, ms, { tokens, hostMs }),
    // Spans nest by their times: the phase, then the layer, then the kernel.
    ...[
      ...spansBy(samples, ({ phase }) => phase),
      ...spansBy(samples, ({ phase, layer }) => (layer === undefined ? undefined : `layer ${layer} ${phase}`)),
    ].map(({ name = '', start: after, end }) => span(2, name, start + after, end - after, {})),
    ...samples.map(({ kernel, start: after, ms, ...work }) => span(2, kernel, start + after, ms, work)),
  ]);
  return { displayTimeUnit: 'ms', traceEvents: [track(1, 'Host'), track(2, adapter), ...steps] };
}
