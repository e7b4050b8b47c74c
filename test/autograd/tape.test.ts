import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { backward, chain, noGrad, scope } from '../../src/autograd/tape';
import { empty, tensor, variable } from '../../src/autograd/tensor';
import { profile } from '../../src/gpu/profiler';
import { range } from '../../src/numbers';
import { add, scale } from '../../src/ops/core/elementwise';
import { matmul } from '../../src/ops/matmul/matmul';
import { assertRejects } from '../support/assert';
import { testDevice } from '../support/suite';

const device = await testDevice();
const values = async (x) => Array.from(await x.read());

test('a scope frees what it made, except what it returns', async () => {
  let inner = null;
  const { kept } = scope(device, () => {
    inner = tensor(device, [1, 2]);
    return { kept: [scale(inner, 3)] };
  });
  assert.equal(await values(kept[0]), [3, 6]);
  await assertRejects(() => inner.read(), /used after its scope ended/);
});

test('a read sees the values at its call, whatever reuses the memory', async () => {
  const reads = range(5).map((i) => scope(device, () => values(scale(tensor(device, [i]), 2))));
  assert.equal(await Promise.all(reads), [[0], [2], [4], [6], [8]]);
});

test('gradients add up over paths, and stop at noGrad', async () => {
  const x = variable(tensor(device, [5]));
  const y = backward(device, () =>
    add(
      add(
        scale(x, 2),
        scope(device, () => scale(x, 3)),
      ),
      noGrad(device, () => scale(x, 7)),
    ),
  );
  assert.equal([await values(y), await values(x.grad)], [[60], [5]]);
});

test('ops outside backward are not recorded, and a frozen input gets no gradient or work', async () => {
  const [frozen, x] = [tensor(device, [1, 2], [1, 2]), variable(tensor(device, [3, 4], [2, 1]))];
  assert.not.ok(matmul(frozen, x).requiresGrad);
  const samples = await profile(device, () => backward(device, () => matmul(frozen, x)));
  assert.is(samples.filter(({ kernel, flops }) => /^matmul\/(?!join)/.test(kernel) && flops).length, 2);
  assert.equal([frozen.grad, await values(x.grad)], [undefined, [1, 2]]);
});

test('backward refuses a result that is not a scalar, or not from a variable, and recovers', async () => {
  const x = variable(tensor(device, [1, 2]));
  assert.throws(() => backward(device, () => scale(x, 2)), /\[2\] needs an upstream gradient/);
  assert.throws(() => backward(device, () => tensor(device, [1])), /not computed from a variable/);
  backward(device, () => scale(x, 2), tensor(device, [1, 10]));
  assert.equal(await values(x.grad), [2, 20]);
});

test('inference through a chain needs memory for one layer, not all', async () => {
  const before = device.pool.bytes;
  await scope(device, () =>
    chain(
      empty(device, [2 ** 18]).clear(),
      range(40).map(() => (x) => scale(scale(x, 2), 0.5)),
    ).read(),
  );
  assert.ok(device.pool.bytes - before <= 5 * 2 ** 20);
});

test('a tensor refuses a wrong shape or a wrong number of values', () => {
  assert.throws(() => empty(device, [2, 0]), /the shape must be .* but is \[2, 0\]/);
  assert.throws(() => tensor(device, [1, 2, 3], [2, 2]), /3 values do not fill \[2, 2\]/);
});

test.run();
