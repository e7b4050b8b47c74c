// Fills every buffer with NaN as it leaves the pool, and checks that nothing was written past its end.

import { RunError } from '../errors';
import type { Device } from '../gpu/device';
import type { Allocation } from '../gpu/pool';
import { roundUp } from '../numbers';

/** NaN as f32 and as f16, and a huge index as u32. */
const POISON = 0x7fc07fc0;
const GUARD_BYTES = 1024;

const poison = (bytes: number) => new Uint32Array(bytes / 4).fill(POISON);

/** No buffer is used twice during `work`, so it needs more memory than usual. */
export async function withGuards<Result>(
  device: Device,
  work: () => Result,
  what = 'A kernel',
): Promise<Awaited<Result>> {
  const { pool, stream } = device;
  const { take, give } = pool;
  const taken: { allocation: Allocation; end: number }[] = [];
  const given: Allocation[] = [];
  pool.poison = POISON;
  pool.take = (bytes) => {
    const allocation = take.call(pool, bytes + GUARD_BYTES);
    const end = roundUp(bytes, 4);
    stream.write(allocation, 0, poison(allocation.bytes));
    taken.push({ allocation, end });
    return allocation;
  };
  pool.give = (allocation) => void given.push(allocation);
  try {
    const result = await work();
    const bands = await Promise.all(
      taken.map(({ allocation, end }) => device.download(allocation.handle, end, GUARD_BYTES)),
    );
    if (bands.some((band) => new Uint32Array(band).some((word) => word !== POISON)))
      throw new RunError(`${what} wrote past the end of a tensor.`);
    return result;
  } finally {
    Object.assign(pool, { take, give, poison: undefined });
    for (const allocation of given) pool.give(allocation);
  }
}
