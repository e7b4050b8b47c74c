// Copies buffers back to the host. Making a staging buffer takes longer than a small copy, so they are kept.

import { roundUp } from '../numbers';
import type { Stream } from './stream';

const SMALLEST = 4096;
const LARGEST_KEPT = 16 << 20;
/** Of each size. Training has two steps' loss and status on their way. */
const MOST_KEPT = 4;

export class Readback {
  /** By size. */
  private readonly idle = new Map<number, GPUBuffer[]>();

  constructor(
    private readonly gpu: GPUDevice,
    private readonly stream: Stream,
  ) {}

  /** `wait` is given the mapping's promise. */
  async read(source: GPUBuffer, offset: number, bytes: number, wait: (mapped: Promise<unknown>) => Promise<void>) {
    const copied = roundUp(bytes, 4);
    const size = copied > LARGEST_KEPT ? copied : Math.max(SMALLEST, 2 ** Math.ceil(Math.log2(copied)));
    const idle = this.idle.get(size) ?? [];
    if (size <= LARGEST_KEPT) this.idle.set(size, idle);
    const usage = 0x01 | 0x08; // map, copy destination
    const staging = idle.pop() ?? this.gpu.createBuffer({ label: 'download', size, usage });
    let keep = false;
    try {
      this.stream.commands().copyBufferToBuffer(source, offset, staging, 0, copied);
      this.stream.flush();
      await wait(staging.mapAsync(0x01, 0, copied));
      keep = size <= LARGEST_KEPT && idle.length < MOST_KEPT;
      return staging.getMappedRange(0, copied).slice(0, bytes);
    } finally {
      if (keep) {
        staging.unmap();
        idle.push(staging);
      } else staging.destroy();
    }
  }
}
