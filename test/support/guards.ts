// Fills every buffer with NaN as it leaves the pool, and checks that nothing was written past its end.

import * as assert from 'uvu/assert';
import { roundUp } from '../../src/numbers';

/** NaN as f32 and as f16, and a huge index as u32. */
const POISON = 0x7fc07fc0;
const GUARD_BYTES = 1024;

export async function withGuards(device, work) {
  const { pool, stream, strips } = device;
  const { take, give } = pool;
  const [taken, given] = [[], []];
  const { scratch } = strips;
  // The register kernel's textures keep whatever the last product left there.
  strips.scratch = (...wanted) => {
    const texture = scratch.call(strips, ...wanted);
    const { width, height, depthOrArrayLayers } = texture.handle;
    stream.flush();
    const poison = new Uint32Array(texture.bytes / 4).fill(POISON);
    device.gpu.queue.writeTexture(
      { texture: texture.handle },
      poison,
      { bytesPerRow: 16 * width, rowsPerImage: height },
      [width, height, depthOrArrayLayers],
    );
    return texture;
  };
  pool.take = (bytes) => {
    const allocation = take.call(pool, bytes + GUARD_BYTES);
    stream.write(allocation, 0, new Uint32Array(allocation.bytes / 4).fill(POISON));
    taken.push({ allocation, end: roundUp(bytes, 4) });
    return allocation;
  };
  pool.give = (allocation) => given.push(allocation);
  try {
    const result = await work();
    const bands = await Promise.all(
      taken.map(({ allocation, end }) => device.download(allocation.handle, end, GUARD_BYTES)),
    );
    assert.ok(
      bands.every((band) => new Uint32Array(band).every((word) => word === POISON)),
      'a kernel wrote past the end of a tensor',
    );
    return result;
  } finally {
    Object.assign(pool, { take, give });
    strips.scratch = scratch;
    for (const allocation of given) pool.give(allocation);
  }
}
