// Keeps bind groups, since making one takes longer than a dispatch.

import { PARAM_BYTES, type Pipeline } from './pipelines';
import type { Allocation } from './pool';

/** Something to bind that is no buffer. `id` is from the pool. */
export interface OtherResource {
  id: number;
  layout: Partial<GPUBindGroupLayoutEntry>;
  view(): GPUBindingResource;
}

export type Resource = { buffer: Allocation; offset: number; size: number } | OtherResource;

const MOST_KEPT = 8192;

/**
 * WebGPU frees a bind group only when its object is collected, and lavapipe maps memory for each. Linux allows a process 65,530
 * mappings, which garbage can reach long before the heap is full. A host that can ask for a collection says how here.
 */
export const garbage = { collect(): void {} };

export class BindGroups {
  /** By a hash of the key. A collision only makes a group again. */
  private readonly kept = new Map<number, { key: number[]; group: GPUBindGroup }>();

  constructor(
    private readonly gpu: GPUDevice,
    private readonly params: GPUBuffer,
  ) {}

  get(pipeline: Pipeline, resources: Resource[]): GPUBindGroup {
    const key = [pipeline.id];
    for (const resource of resources) {
      if ('buffer' in resource) key.push(resource.buffer.id, resource.offset, resource.size);
      else key.push(resource.id);
    }
    let hash = 0;
    for (const part of key) hash = Math.imul(hash ^ (hash >>> 15) ^ part, 0x9e3779b1);
    // JavaScript's small integers have 31 bits.
    hash >>= 2;
    const found = this.kept.get(hash);
    let same = 0;
    while (found && same < key.length && found.key[same] === key[same]) same++;
    if (found && same === key.length) return found.group;

    const bound = resources.map((resource) =>
      'buffer' in resource ? { ...resource, buffer: resource.buffer.handle } : resource.view(),
    );
    const entries = [{ buffer: this.params, size: PARAM_BYTES }, ...bound].map((resource, binding) => ({
      binding,
      resource,
    }));
    const group = this.gpu.createBindGroup({ label: pipeline.handle.label, layout: pipeline.layout, entries });
    if (this.kept.size === MOST_KEPT) {
      this.kept.clear();
      garbage.collect();
    }
    this.kept.set(hash, { key, group });
    return group;
  }
}
