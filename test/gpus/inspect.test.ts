// inspect, on kernels whose loops can be counted by hand, and on our own.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { TARGETS } from '../../src/bench/inspect/targets';
import { forkOptions } from '../../src/node/mesa';
import { tryTensorCores } from '../../src/node/trial';
import { range } from '../../src/numbers';
import { assertRefused, fileWith, json, versus } from '../support/command';
import { withMesa } from '../support/mesa';
import { newFolder, withFields } from '../support/suite';

const { mesa, ifMesa } = await withMesa("inspect's tests");

/** Each pass of the loop loads 16 bytes, and needs them at once for four multiply-adds on each of `sums` vectors. */
const kernelWith = (sums) => `
@group(0) @binding(0) var<storage> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;
var<workgroup> tile: array<vec4f, 256>;
@compute @workgroup_size(256) fn main(@builtin(local_invocation_index) thread: u32) {
  ${range(sums)
    .map((i) => `var sum${i} = y[thread + ${256 * i}];`)
    .join(' ')}
  for (var at = thread; at < arrayLength(&x); at += 256) {
    let value = x[at];
    ${range(sums)
      .map((i) => `sum${i} = fma(sum${i}, value, value.wzyx);`)
      .join(' ')}
  }
  tile[thread] = sum0;
  workgroupBarrier();
  ${range(sums)
    .map((i) => `y[thread + ${256 * i}] = sum${i} + tile[255 - thread];`)
    .join(' ')}
}`;

for (const target of Object.keys(TARGETS)) {
  ifMesa(`a user's kernel is counted for ${target}, and one with more sums than registers spills`, async () => {
    const isa = newFolder();
    const inspect = (sums) => json('inspect', fileWith(kernelWith(sums), 'own.wgsl'), '--target', target, '--isa', isa);
    const small = await inspect(3);
    const [{ name, spills, registers, workgroupBytes, occupancy, loop }] = small.results;
    assert.equal(
      [small.target, name, spills, workgroupBytes, loop.math, loop.globalLoads, loop.workgroupLoads, loop.waits],
      [target, 'own.wgsl', 0, 4096, 12, { 16: 1 }, {}, 1],
    );
    assert.ok(registers >= 16 && occupancy > 0 && loop.instructions > 12 && loop.instructions < 60);
    assert.match(readFileSync(join(isa, readdirSync(isa)[0]), 'utf8'), /fma|fmadd/);
    const [large] = (await inspect(70)).results;
    assert.ok(large.spills > 0 && large.occupancy < occupancy, JSON.stringify(large));
  });
}

ifMesa('benchmarks are named as bench names them, on both variants', async () => {
  const { results } = await json('inspect', 'matmul.nt', '--target', 'rdna3');
  assert.equal(
    [...new Set(results.map(({ name, precision, variant, kernel }) => `${name} ${precision} ${variant} ${kernel}`))],
    ['matmul.nt f32 tiled matmul/tiled', 'matmul.nt f16 tensor matmul/tensor'],
  );
  assert.ok(Object.keys(results.at(-1).loop.mix).some((opcode) => opcode.startsWith('v_wmma')));
});

for (const [target, filter] of [
  ['m1', ''],
  ['rdna3', 'kernels'],
  ['sm89', 'matmul'],
]) {
  ifMesa(`no kernel spills on ${target}, and matmul's prefetch waits at most once`, async () => {
    const { results } = await json('inspect', filter, '--target', target);
    const named = (list) => list.map(({ name, kernel, settings }) => `${name} ${kernel} ${JSON.stringify(settings)}`);
    assert.equal(named(results.filter(({ spills }) => spills)), []);
    const whole = results.filter(
      ({ kernel, settings }) => /matmul\/t[ie]/.test(kernel) && settings.A_VEC + settings.B_VEC === 2 * settings.CHUNK,
    );
    assert.equal(named(whole.filter(({ loop }) => loop.waits > 1)), []);
    const wanted = {
      '': ['relative-attention.backward', 'embedding.forward', 'step.cort', 'decode'],
      kernels: ['adamw'],
      matmul: ['matmul.tn'],
    };
    for (const one of wanted[filter])
      assert.ok(
        results.some(({ name }) => name === one),
        one,
      );
  });
}

ifMesa('a template takes settings, and a fault is reported at its line', async () => {
  const file = fileWith(
    '#include "common/entry"\n@bind var<storage, read_write> y: array<f32>;\nfn run(group: u32, thread: u32) { y[thread] = {{VALUE}}; }',
    'own.wgsl',
  );
  const inspect = (...pairs) => ['inspect', file, '--target', 'rdna2', ...pairs.flatMap((pair) => ['--set', pair])];
  assert.is((await json(...inspect('THREADS=64', 'VALUE=2'))).results[0].loop, null);
  await assertRefused(inspect('THREADS=64'), /VALUE is not defined.*--set/);
  const { stderr } = await versus(inspect('THREADS=64', 'VALUE=nonsense'), { code: 2 });
  assert.match(stderr, /own\.wgsl:3: .*nonsense/);
});

ifMesa('tensor cores fail their trial on a device that computes nothing', async () => {
  const { driver, shim, env } = TARGETS.rdna3;
  const options = forkOptions(mesa, driver, shim);
  const [node, notes] = [options.execPath ? [options.execPath, ...options.execArgv] : [process.execPath], []];
  const execPath = fileWith(`#!/bin/sh\nexec ${node.map((word) => `'${word}'`).join(' ')} "$@"`, 'node');
  const verdict = await withFields(process.env, { ...options.env, ...env }, () =>
    withFields(process, { execPath }, () =>
      tryTensorCores('RADV', 'shim', (text) => notes.push(text), { folder: newFolder() }),
    ),
  );
  assert.is(verdict.sound, false);
  assert.match(notes[0], /failed their check.*matmul\.nt/);
});

test('mistakes are refused before anything is fetched, and a machine without apt is told what it needs', async () => {
  const env = { VERSUS_CACHE_DIR: newFolder(), VERSUS_MESA_DIR: undefined, PATH: newFolder() };
  await assertRefused(['inspect', '--target', 'sm90'], /no target "sm90".*rdna3/, env);
  await assertRefused(['inspect', 'nothing'], /No benchmark matches/, env);
  await assertRefused(['inspect', 'nothing.wgsl'], /There is no file/, env);
  if (process.platform !== 'linux') return;
  await assertRefused(['inspect', '--mesa', newFolder()], /has no Vulkan drivers with DRM shims/, env);
  assert.match((await versus(['inspect'], { env, code: 1 })).stderr, /needs apt.*--mesa/);
  assert.equal(readdirSync(env.VERSUS_CACHE_DIR), []);
});

test.run();
