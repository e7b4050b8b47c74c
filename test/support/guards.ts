// Fills every buffer with NaN as it leaves the pool, and checks that nothing was written past its end.

import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { tensor } from '../../src/autograd/tensor';
import { roundUp } from '../../src/numbers';
import { matmul } from '../../src/ops/matmul';

/** NaN as f32 and as f16, and a huge index as u32. */
const POISON = 0x7fc07fc0;
const GUARD_BYTES = 1024;

/** The register kernel's textures keep whatever the last product left there. */
function poisonTextures(device) {
  scope(device, () => {
    const nan = tensor(device, new Float32Array(128 * 8).fill(Number.NaN), [128, 8]);
    matmul(nan, nan, { form: 'nt' });
    matmul(nan, nan, { form: 'tn' });
  });
}

export async function withGuards(device, work) {
  const { pool, stream } = device;
  const { take, give } = pool;
  const [taken, given] = [[], []];
  poisonTextures(device);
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
    for (const allocation of given) pool.give(allocation);
  }
}
