// Checks one case of an op: its value, and every input's gradient under a random upstream gradient.

import { f16round } from '@petamoriken/float16';
import { backward, scope } from '../../src/autograd/tape';
import { tensor, variable } from '../../src/autograd/tensor';
import { Random } from '../../src/nn/random';
import { largestMagnitude, product, range } from '../../src/numbers';
import { assertClose } from './assert';
import { withGuards } from './guards';
import { constant, differentiate } from './scalar';

/** f16 keeps 11 bits, and a gradient is rounded a few times on its way. */
const TOLERANCES = { f32: 1e-5, f16: 3e-3 };

const nest = (values, [rows, columns]) =>
  columns ? range(rows).map((i) => values.slice(i * columns, (i + 1) * columns)) : values;

/**
 * A case has `inputs`, each `{shape, fill?, f32?}`; `run`, over tensors; and `want`, over nested float64 scalars.
 * An input marked `f32` stays so under f16. `tolerance` is for cases whose inputs are themselves that imprecise.
 */
export async function check(device, { name, inputs, run, want, tolerance = 0 }, precision = 'f32') {
  const random = new Random(name);
  const round = precision === 'f16' ? f16round : Math.fround;
  const values = inputs.map(({ shape, fill = (noise) => noise }) =>
    Array.from(random.uniform(product(shape)), (noise, i) => round(fill(noise, i))),
  );

  const leaves = values.map((list) => list.map(constant));
  const outputs = [want(...leaves.map((list, i) => nest(list, inputs[i].shape)))].flat(2);
  const upstream = Array.from(random.uniform(outputs.length), round);
  differentiate(outputs, upstream);
  const wanted = leaves.map((list) => list.map(({ grad }) => grad));

  const [inferred, value, once, twice] = await withGuards(device, () =>
    scope(device, () => {
      const tensors = inputs.map(({ shape, f32 }, i) => tensor(device, values[i], shape, f32 ? 'f32' : precision));
      for (const input of tensors) variable(input, input.like());
      const plain = run(...tensors);
      const seed = plain.like().write(upstream);
      const pass = () => backward(device, () => run(...tensors), seed);
      const gradients = () => Promise.all(tensors.map(({ grad }) => grad.read()));
      // The first pass overwrites the gradients, and the second adds to them.
      return Promise.all([plain.read(), pass().read(), gradients(), pass() && gradients()]);
    }),
  );

  const relative = Math.max(TOLERANCES[precision], tolerance);
  const expected = outputs.map((output) => output.value);
  assertClose(inferred, expected, relative, 'value without a tape');
  assertClose(value, expected, relative, 'value');
  // A gradient that should be zero is rounding noise, at the scale of the upstream one.
  const floor = 0.1 * relative * largestMagnitude(upstream);
  wanted.forEach((gradient, i) => {
    assertClose(once[i], gradient, relative, `gradient ${i}`, floor);
    assertClose(
      twice[i],
      gradient.map((part) => 2 * part),
      relative,
      `gradient ${i}, accumulated`,
      2 * floor,
    );
  });
}
