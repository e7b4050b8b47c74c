// Records dispatches and copies in order, many to a pass, and submits them in batches.

import { rule } from '../arguments';
import { ceilDiv, product } from '../numbers';
import { BindGroups, type Resource } from './bind-groups';
import { ParamBuffer, type Params } from './params';
import { PARAM_BYTES, type Pipeline } from './pipelines';
import type { Allocation } from './pool';

/** A number of workgroups, which may be folded into a grid with a few to spare, or an exact grid. */
export type Groups = number | readonly [x: number, y: number, z: number];

/** Few enough that the GPU starts early and no submit outlasts a desktop driver's patience. */
const DISPATCHES_PER_SUBMIT = 64;
/** An idle GPU is started on fewer, and each submit then doubles. */
const FIRST_SUBMIT = 16;
const MAX_GRID = 65535;

const isSide = (side: number) => Number.isInteger(side) && side >= 0 && side <= MAX_GRID;
export const GROUPS = rule(`a number of workgroups, or an [x, y, z] of at most ${MAX_GRID} each`, (groups: number) =>
  Array.isArray(groups)
    ? groups.length === 3 && groups.every(isSide)
    : Number.isInteger(groups) && groups >= 0 && groups <= MAX_GRID ** 2,
);

export class Stream {
  /** Makes every dispatch return at once, so that the host's share of the work can be timed alone. */
  dryRun = false;
  private readonly queue: GPUQueue;
  private readonly params: ParamBuffer;
  private readonly bindGroups: BindGroups;
  private encoder: GPUCommandEncoder | undefined;
  private pass: GPUComputePassEncoder | undefined;
  private pipeline: Pipeline | undefined;
  private dispatches = 0;
  private submitAt = FIRST_SUBMIT;
  private submits = 0;

  constructor(private readonly gpu: GPUDevice) {
    this.queue = gpu.queue;
    this.params = new ParamBuffer(gpu, DISPATCHES_PER_SUBMIT);
    this.bindGroups = new BindGroups(gpu, this.params.buffer);
  }

  /** With `timestampWrites`, the dispatch gets a pass of its own. */
  dispatch(
    pipeline: Pipeline,
    groups: Groups,
    resources: Resource[],
    params: Params,
    timestampWrites?: GPUComputePassTimestampWrites,
  ): void {
    const slot = this.dispatches * PARAM_BYTES;
    const count = typeof groups === 'number' ? groups : product(groups);
    this.params.write(slot, pipeline, params, this.dryRun ? 0 : count);
    if (timestampWrites || !this.pass) this.pass = this.commands().beginComputePass({ timestampWrites });
    if (this.pipeline !== pipeline) this.pass.setPipeline(pipeline.handle);
    this.pipeline = pipeline;
    for (const resource of resources) if ('buffer' in resource) resource.buffer.lastSubmit = this.submits;
    this.pass.setBindGroup(0, this.bindGroups.get(pipeline, resources), [slot]);
    const launched = this.dryRun ? 1 : groups;
    if (typeof launched === 'number') {
      const height = ceilDiv(launched, MAX_GRID);
      this.pass.dispatchWorkgroups(ceilDiv(launched, height), height);
    } else this.pass.dispatchWorkgroups(...launched);
    if (++this.dispatches < this.submitAt) return;
    this.flush();
    this.submitAt = Math.min(2 * this.submitAt, DISPATCHES_PER_SUBMIT);
  }

  /** For when the GPU has run out of work. */
  startSmall(): void {
    this.submitAt = FIRST_SUBMIT;
  }

  /** The encoder, outside any pass, for a command that touches these buffers. */
  commands(...touched: Allocation[]): GPUCommandEncoder {
    for (const allocation of touched) allocation.lastSubmit = this.submits;
    this.pass?.end();
    this.pass = undefined;
    this.pipeline = undefined;
    this.encoder ??= this.gpu.createCommandEncoder({ label: 'stream' });
    return this.encoder;
  }

  write(target: Allocation, offset: number, data: ArrayBufferView): void {
    // A queue write overtakes commands that are recorded but not yet submitted.
    if (target.lastSubmit === this.submits) this.flush();
    this.queue.writeBuffer(target.handle, offset, data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
  }

  flush(): void {
    if (!this.encoder) return;
    if (this.dispatches)
      this.queue.writeBuffer(this.params.buffer, 0, this.params.bytes, 0, this.dispatches * PARAM_BYTES);
    this.queue.submit([this.commands().finish()]);
    this.encoder = undefined;
    this.dispatches = 0;
    this.submits++;
  }

  finished(): Promise<unknown> {
    this.flush();
    return this.queue.onSubmittedWorkDone();
  }
}
