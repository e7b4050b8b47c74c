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

const some = (cases, pattern) => cases.filter(({ name }) => pattern.test(name));
const half = precisions.slice(1);
/** Each kernel takes a second or so to compile, so a second type or style gets these: each op with and without vector loads. */
const matmuls = some(MATMUL_CASES, / (3x65x769|132x68x36|65x63x769|72x136x200|31x9x4099)|feed/);
const others = some(
  OTHER_CASES,
  /\b(63,65|63 rows|63 pairs|3,772|3 rows of 772|3 pairs of 772|3,33|9,3)\b|cache|rotary|argmax|crf|viterbi/i,
);

// Only the CPU driver's own kernels depend on its subgroup width. Emulated GPUs cover the others at theirs.
const extraWidth = ['256', '512'].includes(process.env.LP_NATIVE_VECTOR_WIDTH) && device.cpu;
const panels = some(MATMUL_CASES, / (64x128x192|37x128x|1x136x256|7x128x256)/);
register('CPU style', cpu, extraWidth ? [...matmuls, ...panels, ...others] : [...MATMUL_CASES, ...OTHER_CASES], [
  'f32',
]);
if (cpu.matmul === 'panel') {
  // Only a matmul this large takes the deepest pipeline, and the narrower tile. Its K then needs every shallower one as well.
  register('every depth of panel', cpu, [matmulCase('nt', [132, 1216, 470], { bias: true, residual: true })], ['f32']);
  register('sums in two stages', cpu, [biasGradientCase([1031, 128]), adamwCase([1031, 128])], ['f32']);
  register(
    'other CPU drivers',
    { ...cpu, matmul: 'register' },
    extraWidth ? some(matmuls, /132x68x36/) : MATMUL_CASES,
    ['f32'],
  );
}
if (!extraWidth) {
  register('CPU style', cpu, [...matmuls, ...others], half);
  if (cpu.matmul === 'panel')
    register('other CPU drivers', { ...cpu, matmul: 'register' }, some(matmuls, /132x68x36/), half);
  register('GPU style', gpu, [...MATMUL_CASES, ...OTHER_CASES], ['f32']);
  register(
    'GPU style',
    gpu,
    device.cpu ? some(matmuls, /132x68x36|65x63x769/) : [...MATMUL_CASES, ...OTHER_CASES],
    half,
  );
  register('the largest tile', { ...gpu, busyGroups: 1 }, some(matmuls, /72x136x200/), ['f32']);
  register('no subgroups', { ...gpu, subgroup: false, lanes: 64, headLanes: 1, headRows: 1 }, others, ['f32']);
}

test.run();
