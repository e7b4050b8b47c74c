// Subgroup matrices are experimental, so they are tested in a process of their own.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { matmulCase } from '../../src/bench/cases/matmul';
import { measureCeilings } from '../../src/bench/ceilings';
import { profile } from '../../src/gpu/profiler';
import { verify } from '../../src/verify/verify';
import { check } from '../support/check';
import { readTensors, testDevice, tiny, tinyPath, withFields } from '../support/suite';
import { MATMUL_CASES, OTHER_CASES } from './cases';

const device = await testDevice({ experimental: true });
const { tiles } = device.kernels;
const ifAble = tiles.tensor || device.name.startsWith('llvmpipe') ? test : test.skip;
Object.assign(device.kernels, { matmul: 'tensor', busyGroups: 132 });

// A CPU driver takes seconds to compile each. These have every form, with and without vector loads, and every epilogue.
const FEW = / (65x63x3|132x68x36|65x63x769|64x68x520|72x136x200|31x9x4099)|feed/;
for (const one of MATMUL_CASES.filter(({ name }) => !device.cpu || FEW.test(name)))
  ifAble(one.name, () => check(device, one, 'f16'));

ifAble('f16 matmuls take the tensor variant, and f32 ones do not', async () => {
  const kernelsAt = async (precision) =>
    (await profile(device, () => check(device, matmulCase('nt', [9, 9, 9]), precision))).map(({ kernel }) => kernel);
  assert.ok((await kernelsAt('f16')).includes('matmul/tensor'));
  assert.not.ok((await kernelsAt('f32')).includes('matmul/tensor'));
});

ifAble('other tiles, and subgroups narrower than the workgroup was sized for', async () => {
  const tensor = {
    ...tiles.tensor,
    LANES: 2 * tiles.tensor.LANES,
    FRAGMENTS_M: 1,
    FRAGMENTS_N: 3,
    FRAGMENTS_K: 1,
    SUBGROUPS_M: 3,
    SUBGROUPS_N: 1,
  };
  // With no need to fill a GPU, no smaller tile takes its place.
  const kernels = { ...device.kernels, busyGroups: 1, tiles: { tensor } };
  await withFields(device, { kernels }, () => check(device, matmulCase('nn', [65, 63, 77], { bias: true }), 'f16'));
});

for (const form of ['nn', 'nt'])
  ifAble(`the largest tile, ${form}`, () =>
    withFields(device.kernels, { busyGroups: 1 }, () =>
      check(device, matmulCase(form, [72, 136, 200], { bias: true }), 'f16'),
    ),
  );

for (const one of OTHER_CASES.filter(({ name }) => /attention over (131|65,1|1,3,33)/.test(name)))
  ifAble(`flash ${one.name}`, async () => {
    const samples = await profile(device, () => check(device, one, 'f16'));
    assert.ok(samples.some(({ kernel }) => kernel === 'attention/flash-backward'));
  });

ifAble('their ceiling is measured', async () => assert.ok((await measureCeilings(device)).tensorGflops > 0));

ifAble('a whole model in mixed precision matches transformers', async () => {
  const { tensors } = await verify(
    device,
    await tiny('bert'),
    await readTensors(tinyPath('bert'), 'reference.safetensors'),
    { precision: 'f16' },
  );
  assert.equal(
    tensors.filter(({ passed }) => !passed),
    [],
  );
});

test.run();
