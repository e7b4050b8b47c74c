// One WebGPU device and what is cached on it. Commands are recorded at once and never awaited one by one. Any error
// that they cause is thrown by the next read, and by every read after it: no value computed past an error is returned.

import { check, checkOptions, FUNCTION, having, instanceOf, listOf, oneOf, TEXT } from '../arguments';
import { InputError, RunError } from '../errors';
import { roundUp } from '../numbers';
import {
  type Capabilities,
  exactSubgroupSize,
  isCpu,
  pinnedSubgroupSize,
  SUBGROUP_MATRIX,
  SUBGROUP_SIZE_CONTROL,
} from './adapter';
import type { OtherResource, Resource } from './bind-groups';
import { chooseKernels, type KernelChoice, usesTensorCores } from './choice';
import { type Emulation, emulate } from './emulate/emulate';
import { EMULATED, type Emulated } from './emulate/gpus';
import { Memory, type Region } from './memory';
import type { Params } from './params';
import { type Pipeline, Pipelines } from './pipelines';
import { OUT_OF_MEMORY, Pool } from './pool';
import type { Profiler, Work } from './profiler';
import { Readback } from './readback';
import type { Command } from './recording';
import { type Groups, Stream } from './stream';

export type Precision = 'f32' | 'f16';
export const PRECISION = oneOf(['f32', 'f16']);

/** How to wait for the GPU. A host whose promises poll can rest between polls. */
export type Wait = <Result>(pending: Promise<Result>) => Promise<Result>;

/** One step of training, or one batch of predictions. */
export interface Step {
  kind: 'train' | 'predict';
  tokens: number;
}

export type StepRunner = <Result>(step: Step, work: () => Promise<Result>) => Promise<Result>;

/** What the code that found an adapter knows of it. */
export interface Host {
  name?: string;
  wait?: Wait;
  toggles?: string[];
  /** The GPU that the adapter, a CPU driver, is to pass for. */
  emulate?: Emulated;
  /** Rewrites each kernel before the driver sees it. */
  translate?(code: string): string;
}

const HOST = { name: TEXT, wait: FUNCTION, toggles: listOf(TEXT), emulate: oneOf(EMULATED), translate: FUNCTION };

const FEATURES: GPUFeatureName[] = [
  'shader-f16',
  'subgroups',
  'timestamp-query',
  SUBGROUP_MATRIX,
  SUBGROUP_SIZE_CONTROL,
];
const LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'minStorageBufferOffsetAlignment',
] as const;
const ERROR_FILTERS: GPUErrorFilter[] = ['out-of-memory', 'internal', 'validation'];

export class Device {
  /** What kernels are chosen by. Under emulation, it describes the GPU. */
  readonly adapter: Capabilities;
  readonly name: string;
  readonly driver: string;
  readonly toggles: string[];
  /** Whether a CPU does the work, be it under emulation. */
  readonly cpu: boolean;
  readonly emulates: Emulated | undefined;
  /** The size that kernels' subgroups are sure to have, if there is one. */
  readonly subgroupSize: number | undefined;
  readonly pool: Pool;
  readonly memory: Memory;
  readonly stream: Stream;
  readonly pipelines: Pipelines;
  /** A binding's offset is a multiple of this. */
  readonly alignment: number;
  /** The most bytes that the adapter allows in one binding. */
  readonly largestBinding: number;
  /** The size that tensors are split to. Kernels index with 32 bits, which caps it too. */
  bindingLimit: number;
  kernels: KernelChoice;
  /** Whether a model's layers are replayed from one recording. The bits are the same either way. */
  replays = true;
  profiler: Profiler | undefined;
  /** If set, every step goes through it. */
  stepRunner: StepRunner | undefined;
  /** How long the host has waited for the GPU. */
  waitedMs = 0;
  private readonly readback: Readback;
  private readonly wait: Wait;
  private readonly waiting = { count: 0, since: 0 };
  private recorded: Command[] | undefined;
  private failure: RunError | undefined;
  private lost = false;

  static async request(adapter: GPUAdapter, host: Host = {}): Promise<Device> {
    check('Device.request', 'the adapter', adapter, having('a GPUAdapter', 'requestDevice'));
    checkOptions('Device.request', host, HOST);
    const emulation = host.emulate && emulate(adapter, host.emulate);
    const descriptor = emulation?.descriptor ?? {
      requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
      requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    };
    return new Device(await adapter.requestDevice({ label: 'versus', ...descriptor }), adapter, host, emulation);
  }

  private constructor(
    readonly gpu: GPUDevice,
    adapter: GPUAdapter,
    host: Host,
    emulation?: Emulation,
  ) {
    const { limits } = gpu;
    const { description, vendor, architecture } = adapter.info;
    const { name = description || `${vendor} ${architecture}`, wait = (pending) => pending, toggles = [] } = host;
    this.adapter = emulation?.adapter ?? adapter;
    this.emulates = host.emulate;
    this.name = emulation ? `${host.emulate}, emulated on ${name}` : name;
    this.driver = description;
    this.toggles = toggles;
    this.wait = wait;
    this.cpu = isCpu(adapter);
    this.subgroupSize = exactSubgroupSize(this.adapter);
    this.alignment = Math.max(limits.minStorageBufferOffsetAlignment, 16);
    this.largestBinding = limits.maxStorageBufferBindingSize;
    this.bindingLimit = Math.min(this.largestBinding, this.cpu ? 2 ** 27 : 2 ** 30);
    this.kernels = chooseKernels(this.adapter);
    this.watch();
    this.stream = new Stream(gpu);
    this.readback = new Readback(gpu, this.stream);
    this.pool = new Pool(gpu, () => this.stream.flush());
    this.memory = new Memory(this.pool);
    this.pipelines = new Pipelines(gpu, {
      subgroupSize: pinnedSubgroupSize(this.adapter),
      translate: host.translate ?? emulation?.translate,
    });
    gpu.lost.then(({ message }) => {
      this.lost = true;
      this.fail(
        `The GPU device was lost: ${message} Try again with a lower --max-tokens; a run continues with --resume.`,
      );
    });
  }

  supports(precision: Precision): boolean {
    return precision === 'f32' || this.gpu.features.has('shader-f16');
  }

  /** `auto` means f16 only where that is faster, which is on tensor cores. */
  resolve(precision: Precision | 'auto'): Precision {
    if (precision === 'auto') return usesTensorCores(this.kernels) ? 'f16' : 'f32';
    check('Device', 'the precision', precision, oneOf(['auto', 'f32', 'f16']));
    if (!this.supports(precision)) throw new InputError(`${this.name} has no f16 arithmetic. Use --precision f32.`);
    return precision;
  }

  /** `work` is needed only while profiling. */
  dispatch(pipeline: Pipeline, groups: Groups, bound: (Region | OtherResource)[], params: Params, work?: Work): void {
    if (this.failure) throw this.failure;
    if (this.recorded) {
      this.recorded.push({
        regions: bound as Region[],
        params,
        run: (regions) => this.dispatch(pipeline, groups, regions, params, work),
      });
      return;
    }
    const resources = bound.map((one) => ('storage' in one ? this.resourceOf(one) : one));
    this.stream.dispatch(
      pipeline,
      groups,
      resources,
      params,
      work && this.profiler?.next(pipeline.kernel, work, pipeline.id),
    );
  }

  /** With no `data`, the region is cleared. */
  write(region: Region, data?: ArrayBufferView): void {
    if (this.recorded) {
      this.recorded.push({ regions: [region], run: ([target]) => this.write(target, data) });
      return;
    }
    const { storage, offset, bytes } = region;
    const { allocation } = storage;
    storage.version++;
    if (data) this.stream.write(allocation, offset, data);
    else this.stream.commands(allocation).clearBuffer(allocation.handle, offset, roundUp(bytes, 4));
  }

  /** Adds the dispatches and writes of `work` to `commands`, and runs none. It may bind only buffers. */
  record<Result>(commands: Command[], work: () => Result): Result {
    this.recorded = commands;
    try {
      return work();
    } finally {
      this.recorded = undefined;
    }
  }

  /** The copy is queued at the call, so the source may be released or overwritten before the promise settles. */
  download(source: GPUBuffer, offset: number, bytes: number): Promise<ArrayBuffer> {
    return this.readback.read(source, offset, bytes, (mapped) => this.checked(mapped));
  }

  /** Waits for everything recorded so far. */
  async synchronize(): Promise<void> {
    await this.checked(this.stream.finished());
  }

  step<Result>(step: Step, work: () => Promise<Result>): Promise<Result> {
    return this.stepRunner ? this.stepRunner(step, work) : work();
  }

  /** Forgets an error, for a caller that drops all it has computed since its last read. False if the device is lost. */
  async recover(): Promise<boolean> {
    // Commands that are still on their way may fail too.
    await this.synchronize().catch(() => {});
    if (!this.lost) this.failure = undefined;
    return !this.lost;
  }

  destroy(): void {
    this.fail('The device was destroyed.');
    this.gpu.destroy();
  }

  private resourceOf({ storage, offset, bytes }: Region): Resource {
    const buffer = storage.allocation;
    // Binding a buffer's slack too gives every token count that fits it the same bind group.
    const size = offset + bytes === storage.bytes ? Math.min(buffer.bytes - offset, this.bindingLimit) : 0;
    return { buffer, offset, size: Math.max(size, roundUp(bytes, 4)) };
  }

  private watch(): void {
    for (const filter of ERROR_FILTERS) this.gpu.pushErrorScope(filter);
  }

  private fail(message: string): void {
    this.failure ??= new RunError(message);
  }

  private async checked(pending: Promise<unknown>): Promise<void> {
    // Reversed into the order of the filters, which puts running out of memory before the errors that follow from it.
    const scopes = ERROR_FILTERS.map(() => this.gpu.popErrorScope()).reverse();
    this.watch();
    if (!this.waiting.count++) this.waiting.since = performance.now();
    const outcomes = await this.wait(Promise.allSettled([...scopes, pending]));
    if (!--this.waiting.count) {
      this.waitedMs += performance.now() - this.waiting.since;
      this.stream.startSmall();
    }
    outcomes.forEach((outcome, index) => {
      const error = outcome.status === 'rejected' ? (outcome.reason ?? 'unknown') : outcome.value;
      if (!error) return;
      if (index === 0 && outcome.status === 'fulfilled') this.fail(OUT_OF_MEMORY);
      else this.fail(`WebGPU error: ${this.pipelines.locate(error.message ?? String(error))}`);
    });
    if (this.failure) throw this.failure;
  }
}

export const DEVICE = instanceOf(Device, 'a Device');
