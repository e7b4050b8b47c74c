// The ops whose kernels depend on the GPU's subgroups or matrices, under the emulation in VERSUS_EMULATE.

import { test } from 'uvu';
import { MATMUL_CASES, OTHER_CASES } from '../ops/cases';
import { check } from '../support/check';
import { testDevice } from '../support/suite';

const device = await testDevice();
const precision = device.resolve('auto');

const USES_SUBGROUPS = /attention|layerNorm|softmax|crossEntropy|hinge|argmax|adamw/i;
for (const one of OTHER_CASES.filter(({ name }) => USES_SUBGROUPS.test(name)))
  test(one.name, () => check(device, one, precision));

// Each of these takes seconds to compile, so the sizes are those off the tiles' edges, with and without vector loads.
if (device.kernels.matmul.startsWith('tensor'))
  for (const one of MATMUL_CASES.filter(({ name }) => / (65x63x3|132x68x36|72x136x200|31x9x4099)/.test(name)))
    test(one.name, () => check(device, one, precision));

test.run();
