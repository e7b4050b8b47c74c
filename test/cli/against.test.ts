// Racing kernels: lists, a user's own variants, and --against. No test here depends on which side wins.

import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { verdictOf } from '../../src/bench/race';
import { assertRefused, fileWith, json, versus } from '../support/command';
import { newFolder } from '../support/suite';

const SOFTMAX = ['bench', 'softmax.forward', '--shape', '33x65'];
const softmax = readFileSync('kernels/softmax/forward.wgsl', 'utf8');
const summary = ({ results }) => results.map(({ name, shape, variant }) => `${name} ${shape} ${variant}`);

test('--shape and --variant take lists, and a script brings variants of its own', async () => {
  const example = readFileSync('docs/kernels.md', 'utf8').match(
    /```js\n(import [^`]*registerMatmul[\s\S]*?)\n```\n/,
  )[1];
  const script = fileWith(example.replace('versus-gpu', pathToFileURL('dist/index.js').href), 'mine.mjs');
  assert.equal(
    summary(await json('bench', 'matmul.nt', '--shape', '9x5x3,33x65x17', '--variant', `tiled,${script}`)),
    ['9x5x3 tiled', '9x5x3 naive', '33x65x17 tiled', '33x65x17 naive'].map((rest) => `matmul.nt ${rest}`),
  );
});

test('an attention variant of your own is the one that runs, and is checked first', async () => {
  const script = fileWith(
    `import { defineKernel, registerAttention } from '${pathToFileURL('dist/index.js').href}';
    const kernel = defineKernel('idle', '@compute @workgroup_size(1) fn main() {}');
    const forward = (problem, tensors) => ({ kernel, settings: {}, tensors, matmuls: 2 });
    registerAttention({ name: 'idle', tileFor: () => 5, takes: () => true, forward, backward: () => [] });`,
    'idle.mjs',
  );
  const { stderr } = await versus(['bench', 'causal-attention', '--shape', '1x3x1x4', '--variant', script], {
    code: 1,
  });
  assert.match(stderr, /the value without a tape is NaN/);
});

/** Returns what it said on stderr. */
function raced(against) {
  const args = ['dist/cli.js', ...SOFTMAX, '--against', against, '--rounds', '6', '--json'];
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  const [{ name, ratio, interval, verdict }] = JSON.parse(stdout).results;
  assert.ok(name === 'softmax.forward' && interval[0] <= ratio && ratio <= interval[1]);
  assert.equal([verdict, status], [verdictOf(interval), Number(verdict === 'slower')]);
  return stderr;
}

test('--against a file races it in place of the kernel that it is like', () => {
  assert.match(
    raced(fileWith(`// Another version.\n${softmax}`, 'old.wgsl')),
    'in place of kernels/softmax/forward.wgsl',
  );
});

test('a rival that is wrong, unused or unknown gives no verdict', async () => {
  const wrong = fileWith(softmax.replace('1.0 / ', '2.0 / '), 'old.wgsl');
  assert.match((await versus([...SOFTMAX, '--against', wrong], { code: 1 })).stderr, /the value without a tape/);
  const unused = [
    'bench',
    'gelu.forward',
    '--shape',
    '3x3',
    '--rounds',
    '6',
    '--against',
    fileWith(softmax, 'old.wgsl'),
  ];
  assert.match((await versus(unused, { code: 2 })).stderr, /do not use kernels\/softmax\/forward/);
  await assertRefused([...SOFTMAX, '--against', fileWith('fn nothing() {}', 'old.wgsl')], /like none of the kernels/);
  await assertRefused([...SOFTMAX, '--against', 'no-such-revision'], /is neither/);
  await assertRefused(['bench', 'matmul', '--variant', 'tiled,fft'], /no variant "fft"/);
  await assertRefused([...SOFTMAX, '--variant', 'flash'], /does not use/);
});

(existsSync('.git') ? test : test.skip)('--against a revision builds it, and races it in this process', () => {
  assert.match(raced('HEAD'), /Old: commit [0-9a-f]{7}/);
});

test('an edited kernel is run with no new build', () => {
  const copy = newFolder();
  for (const part of ['dist', 'kernels', 'package.json']) cpSync(part, join(copy, part), { recursive: true });
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'), 'junction');
  writeFileSync(join(copy, 'kernels/softmax/forward.wgsl'), softmax.replace('exp(load', 'edited(load'));
  assert.throws(
    () => execFileSync(process.execPath, [join(copy, 'dist/cli.js'), ...SOFTMAX], { stdio: 'pipe' }),
    /edited/,
  );
});

test.run();
