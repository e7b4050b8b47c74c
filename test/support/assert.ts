import * as assert from 'uvu/assert';
import { largestMagnitude } from '../../src/numbers';

/** Passes when max|got - want| <= relative · max|want| + floor. A NaN fails. */
export function assertClose(got, want, relative, what = 'values', floor = 0) {
  assert.is(got.length, want.length, `${what}: length`);
  const error = largestMagnitude(Float64Array.from(want, (value, i) => value - got[i]));
  const allowed = relative * largestMagnitude(want) + floor;
  assert.ok(error <= allowed, `${what}: error ${error}, allowed ${allowed}`);
}

export function assertSameBits(got, want, what = 'values') {
  const bytes = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);
  assert.ok(bytes(got).equals(bytes(want)), `${what}: the bits differ`);
}

export async function assertRejects(work, pattern, type = Error) {
  const error = await Promise.resolve()
    .then(work)
    .then(
      () => undefined,
      (thrown) => thrown,
    );
  assert.instance(error, type, `expected a ${type.name} matching ${pattern}, but got ${error?.stack}`);
  assert.ok(pattern.test(error.message), `expected ${pattern}, but got: ${error.message}`);
}
