// The ops whose kernels depend on the GPU's subgroups or matrices, under the emulation in VERSUS_EMULATE.

import { test } from 'uvu';
import { matmulCase } from '../../src/bench/cases/matmul';
import { isApple } from '../../src/gpu/adapter';
import { MATMUL_CASES, OTHER_CASES } from '../ops/cases';
import { check } from '../support/check';
import { testDevice, withFields } from '../support/suite';

const device = await testDevice();
const precision = device.resolve('auto');

const USES_SUBGROUPS = /attention|Norm|sample|softmax|crossEntropy|hinge|argmax|adamw/i;
/** ops.test.ts has every size on the driver's own subgroups. */
const LEFT_OUT = / (1,1|65,3|769,63|65,64|1 pairs|65 pairs|769 pairs)\b|over (1,3,63|131, 1 heads of 32|65,63)/;
for (const one of OTHER_CASES.filter(({ name }) => USES_SUBGROUPS.test(name) && !LEFT_OUT.test(name)))
  test(one.name, () => check(device, one, precision));

// Each of these takes seconds to compile, so the sizes are those off the tiles' edges, with and without vector loads.
if (device.kernels.matmul.startsWith('tensor'))
  for (const one of MATMUL_CASES.filter(({ name }) => /(nn 65x63x3|nt 132x68x36|72x136x200)/.test(name)))
    test(one.name, () => check(device, one, precision));

// Apple's form of the portable matmul differs, with no whole panel and with several.
if (isApple(device.adapter))
  for (const form of ['nn', 'nt', 'tn'])
    for (const k of [4, 16, 36])
      test(`tiled ${form}, with K of ${k}`, () =>
        withFields(device, { kernels: { ...device.kernels, matmul: 'tiled' } }, () =>
          check(device, matmulCase(form, [132, 68, k]), 'f32'),
        ));

test.run();
