// Checks a case: its value, and every input's gradient under a random upstream gradient.

import { backward, scope } from '../autograd/tape';
import { type Tensor, variable } from '../autograd/tensor';
import { RunError } from '../errors';
import type { Device, Precision } from '../gpu/device';
import { Random } from '../nn/random';
import { largestMagnitude, range } from '../numbers';
import { cast } from '../ops/combine';
import { type Case, draw, drawInputs, Matrix, memoised, upload, uploadInputs } from './case';
import { differentiate } from './scalar';

/** f16 keeps 11 bits, and a gradient is rounded a few times on its way. */
const TOLERANCES = { f32: 1e-5, f16: 3e-3 };
const SAMPLED = { rows: 6, columns: 24 };

export interface CheckOptions {
  precision?: Precision;
  /** Compares only a grid of the outputs, with the first and last rows and columns, and sends gradients back from those. */
  sampled?: boolean;
  random?: Random;
}

const read = (value: Tensor) => (value.dtype === 'f16' ? cast(value, 'f32') : value).read();

function choose(count: number, most: number, random: Random): number[] {
  return count <= most ? range(count) : [...new Set([0, count - 1, ...range(most - 2).map(() => random.below(count))])];
}

/** Elements that `wanted` leaves out must be 0 or, if `only` those are compared, just finite. */
function assertClose(what: string, got: ArrayLike<number>, wanted: Map<number, number>, allowed: number, only = false) {
  const fail = (index: number) =>
    new RunError(`${what} is ${got[index]} at element ${index}, not ${wanted.get(index) ?? 0} ± ${allowed}.`);
  for (const [index, want] of wanted) if (!(Math.abs(got[index] - want) <= allowed)) throw fail(index);
  const limit = only ? Number.MAX_VALUE : allowed;
  for (let i = 0; i < got.length; i++) if (!(Math.abs(got[i]) <= limit) && !wanted.has(i)) throw fail(i);
}

/** Throws unless the op agrees with its definition. Returns the inputs that it drew. */
export async function checkCase(device: Device, one: Case, options: CheckOptions = {}): Promise<Float32Array[]> {
  const { precision = 'f32', sampled = false, random = new Random(one.name) } = options;
  const values = drawInputs(one, random, precision);
  const { indices, width, upstream, results } = scope(device, () => {
    const inputs = uploadInputs(device, one, values, precision);
    const plain = one.run(...inputs);
    const { width, size } = plain;
    const columns = choose(width, sampled ? SAMPLED.columns : width, random);
    const rows = choose(size / width, sampled ? SAMPLED.rows : size, random);
    const indices = rows.flatMap((row) => columns.map((column) => row * width + column));
    const upstream = Array.from(draw(random, indices.length, precision));
    const results = [read(plain)];
    if (!one.forwardOnly) {
      const dense = new Float32Array(size);
      for (const [i, index] of indices.entries()) dense[index] = upstream[i];
      const seed = upload(device, dense, plain.shape, plain.dtype);
      const grads = inputs.map((input) => variable(input, input.like()).grad as Tensor);
      // The first pass overwrites the gradients, and the second adds to them.
      for (const _ of range(2)) results.push(...[backward(device, () => one.run(...inputs), seed), ...grads].map(read));
    }
    return { indices, width, upstream, results: Promise.all(results) };
  });
  const [inferred, ...passes] = await results;

  const matrices = one.inputs.map(({ shape }, i) => new Matrix(values[i], shape.at(-1) ?? 1));
  const rowOf = memoised(one.want(...matrices));
  const outputs = indices.map((index) => rowOf(Math.floor(index / width))(index % width));
  differentiate(outputs, upstream);

  const relative = Math.max(TOLERANCES[precision], one.tolerance ?? 0);
  const allowance = (wanted: Map<number, number>) => relative * largestMagnitude([...wanted.values()]);
  const expected = new Map(indices.map((index, i) => [index, outputs[i].value]));
  assertClose(`${one.name}: the value without a tape`, inferred, expected, allowance(expected), true);
  // A gradient that should be zero is rounding noise, at the scale of the upstream one.
  const floor = 0.1 * relative * largestMagnitude(upstream);
  for (let times = 1; passes.length; times++) {
    const [value, ...grads] = passes.splice(0, 1 + matrices.length);
    assertClose(`${one.name}: the value`, value, expected, allowance(expected), true);
    matrices.forEach(({ leaves }, i) => {
      const wanted = new Map([...leaves].map(([index, { grad }]) => [index, times * grad]));
      assertClose(
        `${one.name}: gradient ${i} after pass ${times}`,
        grads[i],
        wanted,
        allowance(wanted) + times * floor,
      );
    });
  }
  return values;
}
