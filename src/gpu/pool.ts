// Recycles GPU buffers. The same requests get the same buffers, so that bind groups are reused, and a buffer that
// requests have outgrown is replaced rather than joined by a larger one, so that memory levels off.

import { RunError } from '../errors';

export const OUT_OF_MEMORY = 'The GPU is out of memory. Lower --max-tokens, or use a smaller model.';

/** A buffer or other device memory, with what the stream needs to know about it. */
export interface Allocation<Handle = GPUBuffer> {
  readonly id: number;
  readonly handle: Handle;
  readonly bytes: number;
  /** The last submit that touches it. */
  lastSubmit: number;
}

const USAGE = 0x80 | 0x08 | 0x04; // storage, copy destination, copy source
const SMALLEST = 256;
/** Past this size, rounding up and lending to smaller requests waste more than reuse saves. */
const LARGE = 64 << 20;

/** Rounds up to one of four sizes per doubling. */
function sizeClass(bytes: number): number {
  const step = Math.max(SMALLEST, 1 << (29 - Math.clz32(Math.min(Math.max(bytes, SMALLEST), LARGE))));
  return Math.max(SMALLEST, Math.ceil(bytes / step) * step);
}

export class Pool {
  /** Bytes held from the driver, in use or not. */
  bytes = 0;
  peakBytes = 0;
  readonly maxBufferSize: number;
  /** While kernels are being checked, the word to fill scratch memory with. */
  poison: number | undefined;
  private created = 0;
  private round = 0;
  /** Sorted by size, then by age. */
  private readonly idle: { allocation: Allocation; round: number }[] = [];

  constructor(
    private readonly gpu: GPUDevice,
    /** Called before something is destroyed, to submit the commands that use it. */
    private readonly retire: () => void,
  ) {
    this.maxBufferSize = gpu.limits.maxBufferSize - (gpu.limits.maxBufferSize % SMALLEST);
  }

  /** Marks the start of a repeating piece of work. Nothing that it has used is destroyed before the next one. */
  nextRound(): void {
    this.round++;
  }

  take(bytes: number): Allocation {
    const { maxBufferSize } = this;
    if (bytes > maxBufferSize) throw new RunError(OUT_OF_MEMORY);
    const size = Math.min(sizeClass(bytes), maxBufferSize);
    const index = this.position(size, 0);
    const largest = Math.min(4 * size, size + LARGE);
    if (this.idle[index]?.allocation.bytes <= largest) return this.idle.splice(index, 1)[0].allocation;
    this.destroyOutgrown(index, size);
    return this.track(this.gpu.createBuffer({ label: `${size} pooled bytes`, size, usage: USAGE }), size);
  }

  give(allocation: Allocation): void {
    this.idle.splice(this.position(allocation.bytes, allocation.id), 0, { allocation, round: this.round });
  }

  track<Handle>(handle: Handle, bytes: number): Allocation<Handle> {
    this.bytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.bytes);
    return { id: this.created++, handle, bytes, lastSubmit: -1 };
  }

  destroy(allocation: Allocation<{ destroy(): void }>): void {
    this.retire();
    allocation.handle.destroy();
    this.bytes -= allocation.bytes;
  }

  /** Returns every idle buffer to the driver, and starts `peakBytes` afresh. */
  trim(): void {
    for (const { allocation } of this.idle.splice(0)) this.destroy(allocation);
    this.peakBytes = this.bytes;
  }

  private position(bytes: number, id: number): number {
    let [low, high] = [0, this.idle.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const { allocation } = this.idle[middle];
      if ((allocation.bytes - bytes || allocation.id - id) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private destroyOutgrown(below: number, size: number): void {
    for (let index = below - 1, freed = 0; index >= 0 && freed < size; index--) {
      const { allocation, round } = this.idle[index];
      if (round === this.round) continue;
      this.idle.splice(index, 1);
      this.destroy(allocation);
      freed += allocation.bytes;
    }
  }
}
