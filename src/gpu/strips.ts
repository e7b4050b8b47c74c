// Matrices held in array textures, a strip of columns to each layer: what the matmul kernel for CPU drivers reads.

import { ceilDiv, roundUp } from '../numbers';
import type { Allocation, Pool } from './pool';
import type { Stream } from './stream';

export type Texture = Allocation<GPUTexture>;

/** Columns in a strip. A copy's lines must be a multiple of this many f32 values apart. */
export const STRIP = 64;
/** The most lines or columns that every adapter's textures hold. */
export const MAX_STRIPS_EXTENT = 8192;

export class Strips {
  private readonly scratches = new Map<string, Texture>();

  constructor(
    private readonly gpu: GPUDevice,
    private readonly pool: Pool,
    private readonly stream: Stream,
  ) {}

  create(label: string, lines: number, columns: number): Texture {
    const size = [STRIP / 4, lines, ceilDiv(columns, STRIP)];
    const usage = 0x08 | 0x02; // storage, copy destination
    const texture = this.gpu.createTexture({ label, size, format: 'rgba32float', usage });
    return this.pool.track(texture, 16 * size[0] * size[1] * size[2]);
  }

  /** A texture that is reused by every caller with the same role. Its contents are undefined. */
  scratch(role: string, lines: number, columns: number): Texture {
    const width = STRIP << Math.ceil(Math.log2(ceilDiv(columns, STRIP)));
    const key = `${role} ${width}`;
    const held = this.scratches.get(key);
    if (held && held.bytes >= 4 * width * lines) return held;
    if (held) this.pool.destroy(held);
    const texture = this.create(role, roundUp(lines, 256), width);
    this.scratches.set(key, texture);
    return texture;
  }

  /** `offset` and `stride` are in bytes. */
  copy(
    target: Texture,
    source: { buffer: Allocation; offset: number; stride: number },
    lines: number,
    columns: number,
  ): void {
    const commands = this.stream.commands(source.buffer);
    for (let first = 0; first < columns; first += STRIP) {
      commands.copyBufferToTexture(
        { buffer: source.buffer.handle, offset: source.offset + 4 * first, bytesPerRow: source.stride },
        { texture: target.handle, origin: [0, 0, first / STRIP] },
        [Math.min(STRIP, columns - first) / 4, lines],
      );
    }
  }
}
