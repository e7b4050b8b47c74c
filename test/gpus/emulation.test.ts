// What an emulated GPU offers, refuses and computes.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { backward, scope } from '../../src/autograd/tape';
import { empty, tensor } from '../../src/autograd/tensor';
import { matmulCase } from '../../src/bench/cases/matmul';
import { InputError, RunError } from '../../src/errors';
import { EMULATED } from '../../src/gpu/emulate/gpus';
import { defineKernel } from '../../src/gpu/pipelines';
import { AdamW } from '../../src/nn/adamw';
import { Parameters } from '../../src/nn/parameters';
import { openDevice } from '../../src/node/device';
import { range, sum } from '../../src/numbers';
import { cast } from '../../src/ops/combine';
import { launch } from '../../src/ops/launch';
import { matmul } from '../../src/ops/matmul/matmul';
import { assertRejects } from '../support/assert';
import { check } from '../support/check';
import { json, versus } from '../support/command';
import { testDevice } from '../support/suite';

const gpus = {};
for (const emulate of EMULATED) gpus[emulate] = await testDevice({ emulate });
const { nvidia, amd, apple, minimum } = gpus;

test('each GPU gets the kernels and the precision that the real one would', () =>
  assert.equal(
    Object.values(gpus).map((device) => {
      const { matmul, subgroup, lanes } = device.kernels;
      return [device.emulates, matmul, device.resolve('auto'), subgroup && lanes, device.supports('f16')];
    }),
    [
      ['nvidia', 'tensor', 'f16', 32, true],
      ['amd', 'tensor', 'f16', 32, true],
      ['apple', 'tensor32', 'f32', 32, true],
      ['intel', 'tiled', 'f32', 16, true],
      ['minimum', 'tiled', 'f32', false, false],
    ],
  ));

test('the flag, the variable and the option name a GPU in any case, and an unknown one is refused', async () => {
  assert.is((await json('devices', '--emulate', 'AMD'))[0].emulates, 'amd');
  const { stdout } = await versus(['devices'], { env: { VERSUS_EMULATE: 'apple' } });
  assert.match(stdout, 'apple, emulated on');
  await assertRejects(() => openDevice({ emulate: 'voodoo' }), /only nvidia, amd/, InputError);
});

let kernels = 0;

/** Runs one workgroup, in which each invocation writes `y[thread]`. */
async function run(device, body, { threads = 64, header = '', parameters = '', tensors } = {}) {
  const kernel = defineKernel(
    `test/${kernels++}`,
    `${header}
    @bind var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(${threads}) fn main(@builtin(local_invocation_index) thread: u32, ${parameters}) { ${body} }`,
  );
  const y = empty(device, [threads]).clear();
  launch(device, kernel, [1, 1, 1], { tensors: { y, ...tensors } });
  return [...(await y.read().finally(() => device.recover()))];
}

test('a pipeline over the limits is refused', async () => {
  const binding = (device, count) => {
    const names = range(count - 1).map((i) => `x${i}`);
    return run(device, `y[thread] = ${names.map((name) => `${name}[0]`).join('+')};`, {
      header: names.map((name) => `@bind var<storage> ${name}: array<f32>;`).join('\n'),
      tensors: Object.fromEntries(names.map((name) => [name, tensor(device, [1])])),
    });
  };
  for (const [device, most] of [
    [apple, 10],
    [minimum, 8],
  ]) {
    assert.is((await binding(device, most))[0], most - 1);
    await assertRejects(() => binding(device, most + 1), RegExp(`allows ${most}`), RunError);
  }
  const header = 'var<workgroup> tile: array<f32, 4100>;';
  const staged = (device) => run(device, 'tile[thread] = 2; y[thread] = tile[thread];', { header });
  assert.is((await staged(apple))[0], 2);
  await assertRejects(() => staged(minimum), /workgroup storage/, RunError);
  await assertRejects(() => run(minimum, 'y[thread] = subgroupAdd(1.0);'), /subgroups/, RunError);
});

test("subgroups have the GPU's width, not the driver's", async () => {
  const body = 'y[thread] = 1000 * subgroupAdd(f32(thread)) + subgroupShuffleXor(f32(lane), 8u);';
  const parameters = '@builtin(subgroup_invocation_id) lane: u32';
  // 96 invocations are no whole number of wide subgroups, and 48 cannot be pinned to narrow ones.
  for (const [device, threads, size] of [
    [nvidia, 64, 32],
    [amd, 96, 32],
    [amd, 48, 64],
    [gpus.intel, 64, 16],
  ]) {
    const peers = (thread) => range(threads).filter((other) => Math.floor(other / size) === Math.floor(thread / size));
    assert.equal(
      await run(device, body, { threads, parameters }),
      range(threads).map((thread) => 1000 * sum(peers(thread)) + ((thread % size) ^ 8)),
    );
  }
});

test("Apple's f32 matrices multiply, and NVIDIA has none like them", async () => {
  const square = (device) =>
    run(
      device,
      `let left = subgroupMatrixLoad<subgroup_matrix_left<f32, 8, 8>, row_major>(&x, 0, 8);
      let right = subgroupMatrixLoad<subgroup_matrix_right<f32, 8, 8>, col_major>(&x, 0, 8);
      subgroupMatrixStore<row_major>(&y, 0, subgroupMatrixMultiplyAccumulate(left, right, subgroup_matrix_result<f32, 8, 8>(1)), 8);`,
      {
        header: 'enable chromium_experimental_subgroup_matrix;\n@bind var<storage> x: array<f32>;',
        tensors: { x: tensor(device, range(64)) },
      },
    );
  const product = (i, j) => 1 + sum(range(8).map((k) => (8 * i + k) * (8 * j + k)));
  assert.equal(
    await square(apple),
    range(64).map((at) => product(at >> 3, at % 8)),
  );
  await assertRejects(() => square(nvidia), /nvidia GPU has no subgroup matrices like/, RunError);
});

test("the tensor variant is right on NVIDIA's matrices", () =>
  check(nvidia, matmulCase('nt', [132, 68, 36], { bias: true }), 'f16'));

test('NVIDIA rounds to f16 toward zero, and an overflow is infinite on every GPU', async () => {
  const narrowed = async (device) => [
    ...(await cast(cast(tensor(device, [1 + 1.75 / 1024, -1 - 1.75 / 1024, 7e4, -1e9]), 'f16'), 'f32').read()),
  ];
  assert.equal(await narrowed(nvidia), [1 + 1 / 1024, -1 - 1 / 1024, Infinity, -Infinity]);
  assert.equal(await narrowed(amd), [1 + 2 / 1024, -1 - 2 / 1024, Infinity, -Infinity]);
});

test('so a loss scale that overflows f16 is lowered until it does not, and no step is taken before', async () => {
  const parameters = new Parameters(nvidia, { precision: 'f16', trainable: true });
  const weight = parameters.add('weight', [1, 4], 'matrix').write([1, 2, 3, 4]);
  parameters.changed();
  const optimizer = new AdamW(parameters, { lossScale: 2 ** 18 });
  const x = cast(tensor(nvidia, [1, 0, 0, 0], [1, 4]), 'f16');
  const seen = [];
  for (const _ of range(4)) {
    scope(nvidia, () => {
      const loss = () => cast(matmul(x, weight, { form: 'nt', dtype: 'f16' }), 'f32');
      backward(nvidia, loss, optimizer.lossScale.view([1, 1]));
    });
    optimizer.step(0.5);
    const { skipped, lossScale } = await optimizer.status();
    seen.push([skipped, Math.log2(lossScale), (await weight.read())[0] === 1]);
  }
  assert.equal(seen, [
    [1, 17, true],
    [1, 16, true],
    [1, 15, true],
    [0, 15, false],
  ]);
});

test.run();
