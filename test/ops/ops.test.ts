// Every case on every style of kernel that the adapter can run. On lavapipe this file runs at three subgroup widths.

import { test } from 'uvu';
import { adamwCase } from '../../src/bench/cases/adamw';
import { matmulCase } from '../../src/bench/cases/matmul';
import { biasGradientCase } from '../../src/bench/cases/rows';
import { chooseKernels } from '../../src/gpu/choice';
import { check } from '../support/check';
import { testDevice, withFields } from '../support/suite';
import { MATMUL_CASES, OTHER_CASES } from './cases';

const device = await testDevice();
const [cpu, gpu] = [chooseKernels(device.adapter, true), chooseKernels(device.adapter, false)];
const precisions = ['f32', 'f16'].filter((precision) => device.supports(precision));

function register(style, kernels, cases, types) {
  for (const precision of types) {
    for (const one of cases)
      test(`${one.name}: ${style}, ${precision}`, () =>
        withFields(device, { kernels }, () => check(device, one, precision)));
  }
}

// Storage types and barrier-only kernels do not depend on the subgroup width, so one width covers them.
const extraWidth = ['128', '512'].includes(process.env.LP_NATIVE_VECTOR_WIDTH) && device.cpu;
register('CPU style', cpu, [...MATMUL_CASES, ...OTHER_CASES], extraWidth ? ['f32'] : precisions);
if (cpu.matmul === 'panel') {
  // Only a matmul this large takes the deepest pipeline, and its K then needs the two shallower ones as well.
  register('every depth of panel', cpu, [matmulCase('nt', [132, 1280, 420], { bias: true, residual: true })], ['f32']);
  register('sums in two stages', cpu, [biasGradientCase([1031, 128]), adamwCase([1031, 128])], ['f32']);
  register('other CPU drivers', { ...cpu, matmul: 'register' }, MATMUL_CASES, extraWidth ? ['f32'] : precisions);
}
register('GPU style', gpu, OTHER_CASES, ['f32']);
if (!extraWidth) {
  register('GPU style', gpu, MATMUL_CASES, precisions);
  register(
    'the largest tile',
    { ...gpu, busyGroups: 1 },
    MATMUL_CASES.filter(({ name }) => / (132x68x36|72x136x200)/.test(name)),
    ['f32'],
  );
  register('no subgroups', { ...gpu, subgroup: false, lanes: 64, headLanes: 1, headRows: 1 }, OTHER_CASES, ['f32']);
}

test.run();
