// Matrices held in array textures, a strip of columns to each layer: what the register variant reads.

import type { OtherResource } from '../../gpu/bind-groups';
import type { Device } from '../../gpu/device';
import type { Allocation } from '../../gpu/pool';
import type { Work } from '../../gpu/profiler';
import { ceilDiv, roundUp } from '../../numbers';

export type Strips = Allocation<GPUTexture> & { dispose(): void };

/** Columns in a strip. A copy's lines must be a multiple of this many f32 values apart. */
export const STRIP = 64;
/** The most lines or columns that every adapter's textures hold. */
export const MAX_STRIPS_EXTENT = 8192;

const format = 'rgba32float';

export function createStrips({ gpu, pool }: Device, label: string, lines: number, columns: number): Strips {
  const size = [STRIP / 4, lines, ceilDiv(columns, STRIP)];
  const usage = 0x08 | 0x02; // storage, copy destination
  const allocation = pool.track(gpu.createTexture({ label, size, format, usage }), 16 * size[0] * size[1] * size[2]);
  return { ...allocation, dispose: () => pool.destroy(allocation) };
}

export const bound = ({ id, handle }: Strips, access: GPUStorageTextureAccess = 'read-only'): OtherResource => ({
  id,
  layout: { storageTexture: { format, viewDimension: '2d-array', access } },
  view: () => handle.createView({ dimension: '2d-array' }),
});

const scratches = new WeakMap<Device, Map<string, Strips>>();

/** Every caller with the same role reuses them, so their contents are undefined. */
export function scratchStrips(device: Device, role: string, lines: number, columns: number): Strips {
  const held = scratches.get(device) ?? new Map<string, Strips>();
  const width = STRIP << Math.ceil(Math.log2(ceilDiv(columns, STRIP)));
  const key = `${role} ${width}`;
  let strips = held.get(key);
  if (!strips || strips.bytes < 4 * width * lines) {
    strips?.dispose();
    strips = createStrips(device, role, roundUp(lines, 256), width);
    scratches.set(device, held.set(key, strips));
  }
  const { poison } = device.pool;
  if (poison) {
    const { handle: texture, bytes } = strips;
    const size = [texture.width, texture.height, texture.depthOrArrayLayers];
    device.stream.flush();
    device.gpu.queue.writeTexture(
      { texture },
      new Uint32Array(bytes / 4).fill(poison),
      { bytesPerRow: 4 * STRIP, rowsPerImage: texture.height },
      size,
    );
  }
  return strips;
}

/** `offset` and `stride` are in bytes. Empty passes around the copy let the profiler time it. */
export function copyToStrips(
  { stream, profiler }: Device,
  target: Strips,
  source: { buffer: Allocation; offset: number; stride: number },
  [lines, columns]: number[],
  work: Work,
): void {
  const writes = profiler?.next('cpu/copy', work);
  if (writes)
    stream
      .commands()
      .beginComputePass({ timestampWrites: { ...writes, endOfPassWriteIndex: undefined } })
      .end();
  for (let first = 0; first < columns; first += STRIP) {
    stream
      .commands(source.buffer)
      .copyBufferToTexture(
        { buffer: source.buffer.handle, offset: source.offset + 4 * first, bytesPerRow: source.stride },
        { texture: target.handle, origin: [0, 0, first / STRIP] },
        [Math.min(STRIP, columns - first) / 4, lines],
      );
  }
  if (writes)
    stream
      .commands()
      .beginComputePass({ timestampWrites: { ...writes, beginningOfPassWriteIndex: undefined } })
      .end();
}
