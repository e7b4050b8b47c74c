// Records dispatches and copies in order, many to a pass, and submits them in batches.

import { check, rule } from '../arguments';
import { ceilDiv, product } from '../numbers';
import { PARAM_BYTES, type Pipeline } from './pipelines';
import type { Allocation } from './pool';

/** Something to bind that is no buffer. `id` is from the pool. */
export interface OtherResource {
  id: number;
  layout: Partial<GPUBindGroupLayoutEntry>;
  view(): GPUBindingResource;
}

export type Resource = { buffer: Allocation; offset: number; size: number } | OtherResource;

/** A number of workgroups, which may be folded into a grid with a few to spare, or an exact grid. */
export type Groups = number | readonly [x: number, y: number, z: number];

export type Params = Record<string, number | boolean | readonly number[]>;

/** Few enough that the GPU starts early and no submit outlasts a desktop driver's patience. */
const DISPATCHES_PER_SUBMIT = 64;
const MAX_BIND_GROUPS = 8192;
const MAX_GRID = 65535;

const isSide = (side: number) => Number.isInteger(side) && side >= 0 && side <= MAX_GRID;
export const GROUPS = rule(`a number of workgroups, or an [x, y, z] of at most ${MAX_GRID} each`, (groups: number) =>
  Array.isArray(groups)
    ? groups.length === 3 && groups.every(isSide)
    : Number.isInteger(groups) && groups >= 0 && groups <= MAX_GRID ** 2,
);
const FOUR = rule('four numbers', (value: number[]) => value?.length === 4);
const PARAMETER = {
  vec4u: FOUR,
  vec4f: FOUR,
  f32: rule('a number', (value) => typeof value === 'number'),
  u32: rule(
    'a boolean, or a whole number below 2³²',
    (value) => typeof value === 'boolean' || (typeof value === 'number' && value === value >>> 0),
  ),
};

export class Stream {
  /** Makes every dispatch return at once, so that the host's share of the work can be timed alone. */
  hollow = false;
  private readonly queue: GPUQueue;
  private readonly params: GPUBuffer;
  private readonly paramValues = new DataView(new ArrayBuffer(DISPATCHES_PER_SUBMIT * PARAM_BYTES));
  private readonly bindGroups = new Map<string, GPUBindGroup>();
  private encoder: GPUCommandEncoder | undefined;
  private pass: GPUComputePassEncoder | undefined;
  private pipeline: Pipeline | undefined;
  private dispatches = 0;
  private submits = 0;

  constructor(private readonly gpu: GPUDevice) {
    this.queue = gpu.queue;
    const usage = 0x40 | 0x08; // uniform, copy destination
    this.params = gpu.createBuffer({ label: 'parameters', size: this.paramValues.byteLength, usage });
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
    let at = slot;
    for (const { name, type } of pipeline.params) {
      const given = name === 'groups' ? count * Number(!this.hollow) : params[name];
      check(pipeline.kernel, name, given, PARAMETER[type]);
      if (typeof given === 'object') for (const value of given) at = this.put(at, value, type === 'vec4f');
      else at = this.put(at, Number(given), type === 'f32');
    }
    if (timestampWrites || !this.pass) this.pass = this.commands().beginComputePass({ timestampWrites });
    if (this.pipeline !== pipeline) this.pass.setPipeline(pipeline.handle);
    this.pipeline = pipeline;
    this.pass.setBindGroup(0, this.bindGroup(pipeline, resources), [slot]);
    const launched = this.hollow ? 1 : groups;
    if (typeof launched === 'number') {
      const height = ceilDiv(launched, MAX_GRID);
      this.pass.dispatchWorkgroups(ceilDiv(launched, height), height);
    } else this.pass.dispatchWorkgroups(...launched);
    if (++this.dispatches === DISPATCHES_PER_SUBMIT) this.flush();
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
      this.queue.writeBuffer(this.params, 0, this.paramValues.buffer, 0, this.dispatches * PARAM_BYTES);
    this.queue.submit([this.commands().finish()]);
    this.encoder = undefined;
    this.dispatches = 0;
    this.submits++;
  }

  finished(): Promise<unknown> {
    this.flush();
    return this.queue.onSubmittedWorkDone();
  }

  /** Returns where the next parameter goes. */
  private put(at: number, value: number, float: boolean): number {
    if (float) this.paramValues.setFloat32(at, value, true);
    else this.paramValues.setUint32(at, value, true);
    return at + 4;
  }

  private bindGroup(pipeline: Pipeline, resources: Resource[]): GPUBindGroup {
    let key = `${pipeline.id}`;
    for (const resource of resources) {
      if ('view' in resource) key += ` ${resource.id}`;
      else {
        key += ` ${resource.buffer.id}+${resource.offset}+${resource.size}`;
        resource.buffer.lastSubmit = this.submits;
      }
    }
    const cached = this.bindGroups.get(key);
    if (cached) return cached;
    const bound = resources.map((resource) =>
      'view' in resource ? resource.view() : { ...resource, buffer: resource.buffer.handle },
    );
    const entries = [{ buffer: this.params, size: PARAM_BYTES }, ...bound].map((resource, binding) => ({
      binding,
      resource,
    }));
    const group = this.gpu.createBindGroup({ label: pipeline.handle.label, layout: pipeline.layout, entries });
    if (this.bindGroups.size === MAX_BIND_GROUPS) this.bindGroups.clear();
    this.bindGroups.set(key, group);
    return group;
  }
}
