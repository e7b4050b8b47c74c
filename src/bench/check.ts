// Checks a case: its value, and every input's gradient under a random upstream gradient.

import { BOOLEAN, check, checkOptions, having } from '../arguments';
import { backward, scope } from '../autograd/tape';
import { type Tensor, variable } from '../autograd/tensor';
import { RunError } from '../errors';
import { DEVICE, type Device, PRECISION, type Precision } from '../gpu/device';
import { RANDOM, Random } from '../nn/random';
import { largestMagnitude, range } from '../numbers';
import { cast } from '../ops/combine';
import { type Case, draw, drawInputs, upload, uploadInputs } from './case';
import { withGuards } from './guards';
import { evaluate, gridOf, sweepOf } from './sample';
import { differentiate, forget, type Scalar } from './scalar';

/** f16 keeps 11 bits, and a gradient is rounded a few times on its way. */
const TOLERANCES = { f32: 1e-5, f16: 3e-3 };
/** The heap that the definition may take for a sample. */
const GRID_BYTES = 400e6;
const SWEEP_BYTES = 100e6;

export interface CheckOptions {
  precision?: Precision;
  /** Compares only a sample of the outputs, and sends gradients back from a part of that. */
  sampled?: boolean;
  random?: Random;
}

export const CASE = having('a case, with name, inputs, run and want', 'name', 'inputs', 'run', 'want');

const read = (value: Tensor) => (value.dtype === 'f16' ? cast(value, 'f32') : value).read();

/** Elements that `wanted` leaves out must be 0 or, if `only` those are compared, just finite. */
function assertClose(what: string, got: ArrayLike<number>, wanted: Map<number, number>, allowed: number, only = false) {
  const fail = (index: number) =>
    new RunError(`${what} is ${got[index]} at element ${index}, not ${wanted.get(index) ?? 0} ± ${allowed}.`);
  for (const [index, want] of wanted) if (!(Math.abs(got[index] - want) <= allowed)) throw fail(index);
  const limit = only ? Number.MAX_VALUE : allowed;
  for (let i = 0; i < got.length; i++) if (!(Math.abs(got[i]) <= limit) && !wanted.has(i)) throw fail(i);
}

const valuesOf = (outputs: Map<number, Scalar>) => new Map([...outputs].map(([index, { value }]) => [index, value]));

/** One wrong element shows in its row's sum under random signs, while rounding errors mostly cancel. */
function assertRowSums(what: string, got: ArrayLike<number>, signs: Float32Array, want: Float64Array, allowed: number) {
  const { length: width } = signs;
  want.forEach((sum, row) => {
    let error = -sum;
    for (let column = 0; column < width; column++) error += signs[column] * got[row * width + column];
    if (!(Math.abs(error) <= allowed * (2 + Math.sqrt(width) / 4)))
      throw new RunError(`${what} is wrong in row ${row}, whose sum under random signs is off by ${error}.`);
  });
}

/**
 * Throws unless the op agrees with its definition. Its buffers start full of NaN, and end in guard bands. Returns the inputs
 * that it drew.
 */
export async function checkCase(device: Device, one: Case, options: CheckOptions = {}): Promise<Float32Array[]> {
  check('checkCase', 'the device', device, DEVICE);
  check('checkCase', 'the case', one, CASE);
  checkOptions('checkCase', options, { precision: PRECISION, sampled: BOOLEAN, random: RANDOM });
  const { precision = 'f32', sampled = false, random = new Random(one.name) } = options;
  const values = drawInputs(one, random, device.resolve(precision));
  const guarded = <Result>(work: (inputs: Tensor[]) => Result) =>
    withGuards(device, () => scope(device, () => work(uploadInputs(device, one, values, precision))), one.name);
  const [inferred, { shape, size, width, dtype }] = await guarded((inputs) => {
    const plain = one.run(...inputs);
    return Promise.all([read(plain), plain]);
  });

  const relative = Math.max(TOLERANCES[precision], one.tolerance ?? 0);
  const allowance = (wanted: Map<number, number>) => relative * largestMagnitude([...wanted.values()]);
  const swept = sampled
    ? valuesOf(evaluate(one, values, width, sweepOf(inferred, width, random), one.times ? 0 : SWEEP_BYTES).outputs)
    : [];
  const { matrices, outputs } = sampled
    ? evaluate(one, values, width, gridOf(size, width, random), GRID_BYTES)
    : evaluate(one, values, width, range(size), Number.POSITIVE_INFINITY);
  const upstream = Array.from(draw(random, outputs.size, precision));
  if (one.forwardOnly) forget();
  else differentiate([...outputs.values()], upstream);
  const expected = new Map([...valuesOf(outputs), ...swept]);
  const signs = random.uniform(width).map((noise) => (noise < 0 ? -1 : 1));
  const rowSums = sampled && one.times?.(signs, ...values);
  const assertValue = (what: string, got: ArrayLike<number>) => {
    assertClose(`${one.name}: ${what}`, got, expected, allowance(expected), true);
    if (rowSums) assertRowSums(`${one.name}: ${what}`, got, signs, rowSums, allowance(expected));
  };
  assertValue('the value without a tape', inferred);
  if (one.forwardOnly) return values;

  const passes = await guarded((inputs) => {
    const dense = new Float32Array(size);
    for (const [i, index] of [...outputs.keys()].entries()) dense[index] = upstream[i];
    const seed = upload(device, dense, shape, dtype);
    const grads = inputs.map((input) => variable(input, input.like()).grad as Tensor);
    // The first pass overwrites the gradients, and the second adds to them.
    return Promise.all(
      range(2).map(() => Promise.all([backward(device, () => one.run(...inputs), seed), ...grads].map(read))),
    );
  });
  // A gradient that should be zero is rounding noise, at the scale of the upstream one.
  const floor = 0.1 * relative * largestMagnitude(upstream);
  passes.forEach(([value, ...grads], pass) => {
    const times = pass + 1;
    assertValue('the value', value);
    matrices.forEach(({ leaves }, i) => {
      const wanted = new Map([...leaves].map(([index, { grad }]) => [index, times * grad]));
      assertClose(
        `${one.name}: gradient ${i} after pass ${times}`,
        grads[i],
        wanted,
        allowance(wanted) + times * floor,
      );
    });
  });
  return values;
}
