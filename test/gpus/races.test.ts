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

// The detector makes each kernel take many seconds to compile, so each gets one case, with more than one pass of its loop.
const some = (cases, pattern) => cases.filter(({ name }) => pattern.test(name));
const matmuls = some(MATMUL_CASES, /nn 3x65x769|nt 132x68x36|tn 65x63x3/);
const attentions = some(OTHER_CASES, /over 131, 1 heads of 16|relative attention over 1,3,33,9|cache of 3 by 65/);
const rows = some(
  OTHER_CASES,
  /^(layerNorm|rmsNorm|softmax|crossEntropy|sample|AdamW) 63,65$|^(embedding|hingeCosine) 63 |crf|viterbi|argmax/,
);

/** The kernel choice, the cases and their precision. Within one subgroup, the kernels of rows need no workgroup memory. */
const STYLES = {
  subgroups: [{}, [...matmuls, ...attentions], 'f32'],
  barriers: [{ subgroup: false, lanes: 64, headLanes: 1, headRows: 1 }, rows, 'f32'],
  'tensor cores': [{ matmul: 'tensor' }, [...some(matmuls, /nt /), attentions[0]], 'f16'],
  planted: [{}, some(matmuls, /nt /), 'f32'],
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
    LP_NATIVE_VECTOR_WIDTH: style === 'tensor cores' ? '256' : '128',
    GALLIVM_PERF: 'nopt',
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
      assert.match(output, new RegExp(`^${STYLES[style][1].length} cases passed`, 'm'), output);
    });
  test('the cases include every kernel that uses workgroup memory', () => {
    for (const op of ['layerNorm', 'softmax', 'crossEntropy', 'hingeCosine', 'embedding'])
      assert.ok(
        rows.some(({ name }) => name.includes(op)),
        op,
      );
  });
  test.run();
}
