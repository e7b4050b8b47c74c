// The GPU kernels under the Vulkan validation layers' detector of races on workgroup memory. They run on the driver's own
// subgroups and matrices, since the barriers of an emulation could hide a race.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import sources from 'versus:kernels';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { chooseKernels } from '../../src/gpu/choice';
import { openDevice } from '../../src/node/device';
import { forkOptions } from '../../src/node/mesa';
import { MATMUL_CASES, OTHER_CASES } from '../ops/cases';
import { check } from '../support/check';
import { withMesa } from '../support/mesa';

const matmuls = MATMUL_CASES.filter(({ name }) =>
  / (1x1x1|3x65x769|65x63x3|132x68x36|31x9x4099|72x136x200)/.test(name),
);
const others = OTHER_CASES.filter(({ name }) => /attention|crf|viterbi|adamw|argmax|\b(63\D+65|3\D+772)\b/i.test(name));

/** The kernel choice, the cases and their precision. */
const STYLES = {
  subgroups: [{}, [...matmuls, ...others], 'f32'],
  barriers: [{ subgroup: false, lanes: 64, headLanes: 1, headRows: 1 }, others, 'f32'],
  'tensor cores': [
    { matmul: 'tensor' },
    [...matmuls, ...others.filter(({ name }) => /over 131, 1 heads of 16/.test(name))],
    'f16',
  ],
  planted: [{}, matmuls.filter(({ name }) => name.includes('nt 132x68x36')), 'f32'],
};

async function runCases(style) {
  const [choice, cases, precision] = STYLES[style];
  if (style === 'planted') sources['matmul/tiled'] = sources['matmul/tiled'].replace('workgroupBarrier();', '');
  const device = await openDevice({ experimental: true, tuned: false });
  device.kernels = { ...chooseKernels(device.adapter, false), ...choice };
  for (const one of cases) await check(device, one, precision);
  console.log(`${cases.length} cases passed.`);
  device.destroy();
}

async function underDetector(mesa, style) {
  const options = forkOptions(mesa, 'lvp');
  const env = {
    ...options.env,
    LP_NATIVE_VECTOR_WIDTH: '256',
    VK_LAYER_PATH: join(mesa.vulkan, 'explicit_layer.d'),
    VK_INSTANCE_LAYERS: 'VK_LAYER_KHRONOS_validation',
    VK_LAYER_GPUAV_ENABLE: '1',
    // These checks crash on lavapipe.
    VK_LAYER_GPUAV_DESCRIPTOR_CHECKS: '0',
    VK_LAYER_VALIDATE_CORE: '0',
    VK_LAYER_DEBUG_ACTION: 'VK_DBG_LAYER_ACTION_LOG_MSG',
    VK_LAYER_REPORT_FLAGS: 'error',
  };
  const child = fork(fileURLToPath(import.meta.url), [style], { ...options, env, silent: true });
  return (await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])).join('\n');
}

const RACE = /data ?race/i;

if (process.send) await runCases(process.argv[2]);
else {
  const { mesa, ifMesa } = await withMesa('the race detector');
  ifMesa('the detector fires when a barrier is taken out', async () =>
    assert.match(await underDetector(mesa, 'planted'), RACE),
  );
  for (const style of ['subgroups', 'barriers', 'tensor cores'])
    ifMesa(`no kernel has a race: ${style}`, async () => {
      const output = await underDetector(mesa, style);
      assert.not.match(output, RACE, output);
      assert.match(output, /^[1-9]\d+ cases passed/m, output);
    });
  test('the cases include every kernel that uses workgroup memory', () => {
    for (const op of ['layerNorm', 'softmax', 'crossEntropy', 'hingeCosine', 'embedding'])
      assert.ok(
        others.some(({ name }) => name.includes(op)),
        op,
      );
  });
  test.run();
}
