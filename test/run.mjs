// Builds everything, makes sure that there is an adapter, and runs each test file in a process of its own.
//
//   npm test [-- PART_OF_A_JOB_NAME ...]
//   npm test -- --slow          the longer jobs, which a plain run leaves out

import { execFileSync, spawn } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { buildDist, bundle } from '../build.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const names = readdirSync('test', { recursive: true })
  .filter((file) => file.endsWith('.test.ts'))
  .map((file) => file.slice(0, -'.test.ts'.length).replaceAll('\\', '/'))
  .sort();
await buildDist();
await bundle(Object.fromEntries(names.map((name) => [name, `test/${name}.test.ts`])), '.test-build');

let adapter;
try {
  const adapters = execFileSync(process.execPath, ['dist/cli.js', 'devices', '--json'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  adapter = JSON.parse(adapters).find(({ chosen }) => chosen);
} catch {
  process.exit(1);
}
console.log(`Adapter: ${adapter.name}${adapter.cpu ? ', a CPU driver' : ''}`);

const lavapipe = adapter.name.startsWith('llvmpipe');
const atWidth = (bits) => ({ label: `at ${bits} bits`, env: { LP_NATIVE_VECTOR_WIDTH: String(bits) } });
// Most of the tests' time goes to compiling, which takes under half as long for the narrowest vectors, and less again unoptimized.
const NARROW = { LP_NATIVE_VECTOR_WIDTH: '128' };
const QUICK = { ...NARROW, GALLIVM_PERF: 'nopt' };
const emulating = (gpu) => ({ label: `on ${gpu}`, env: { VERSUS_EMULATE: gpu, ...QUICK } });
const GPUS = ['nvidia', 'amd', 'apple', 'intel'];
/** `slow` jobs run under --slow, and `named` ones only when a filter asks for them. */
const slow = (job) => ({ ...job, suite: 'slow' });
const named = (job) => ({ ...job, suite: 'named' });

/** The files that do not simply run once. lavapipe's vector width sets its subgroup size, and its matrices need 256 bits. */
const JOBS = {
  ...(lavapipe && {
    'ops/ops': [{ ...atWidth(128), env: QUICK }, slow(atWidth(256)), named(atWidth(512))],
    'ops/core': [{ label: 'natively' }, ...['minimum', 'nvidia'].map(emulating).map(slow)],
    'ops/tensor-cores': [slow({ ...atWidth(256), env: { ...QUICK, ...atWidth(256).env } })],
    'models/parity': [{ label: 'natively' }, ...['minimum', ...GPUS].map(emulating).map(slow)],
    'gpus/commands': [emulating('minimum'), ...GPUS.map(emulating).map(slow)],
  }),
  'gpus/ops': lavapipe ? GPUS.map(emulating).map(slow) : [],
  'gpus/emulation': lavapipe ? [{}] : [],
  'gpus/inspect': [slow()],
  'gpus/races': [slow()],
  'node/drivers': [slow()],
  'package/install': [slow()],
  'verify/faults': [slow()],
};
/** These test what is built on the kernels, with tiny models. */
const ABOVE_KERNELS = /^(tasks|train|nn)\/|^models\/(decoding|replay|writing)|^cli\/(cli|reproduce)/;
const jobsOf = (name) => JOBS[name] ?? [{ env: lavapipe && ABOVE_KERNELS.test(name) ? NARROW : {} }];

const filters = process.argv.slice(2).filter((word) => word !== '--slow');
const jobs = names
  .flatMap((name) => jobsOf(name).map((job) => ({ ...job, name, title: `${name} ${job.label ?? ''}`.trim() })))
  .filter(({ title, suite = 'usual' }) =>
    filters.length
      ? filters.some((filter) => title.includes(filter))
      : suite === (process.argv.includes('--slow') ? 'slow' : 'usual'),
  );
// The longest go first, so that no core is left idle at the end.
const isLong = ({ name }) =>
  /^(ops\/(ops|tensor)|gpus\/(commands|inspect|races)|cli\/analyze|package\/install|node\/drivers|verify\/)/.test(name);
jobs.sort((a, b) => isLong(b) - isLong(a));
const totals = { passed: 0, failed: 0, skipped: 0 };

async function run({ name, title, env }) {
  const start = performance.now();
  const child = spawn(process.execPath, ['--enable-source-maps', `.test-build/${name}.js`], {
    env: { ...process.env, NO_COLOR: '1', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const ended = new Promise((resolve) => child.on('close', (code, signal) => resolve(signal ?? code)));
  const [stdout, stderr, status] = await Promise.all([text(child.stdout), text(child.stderr), ended]);
  const [total, passed, skipped] = ['Total', 'Passed', 'Skipped'].map((key) =>
    Number(stdout.match(`${key}: +(\\d+)`)?.[1]),
  );
  const failed = Math.max(total - passed || 0, Number(status !== 0 || Number.isNaN(total)));
  totals.passed += passed || 0;
  totals.skipped += skipped || 0;
  totals.failed += failed;
  const seconds = ((performance.now() - start) / 1000).toFixed(0);
  console.log(`${failed ? 'FAIL' : 'ok  '} ${title} (${passed} of ${total}, ${seconds} s)`);
  for (const line of stdout.match(/!!! SKIPPED.*/g) ?? []) console.log(`     ${line}`);
  if (failed) console.log(`${stdout}${stderr}\nThe process ended with ${status}.`);
}

// Compiling a kernel uses one core, so several files run at a time.
await Promise.all(
  Array.from({ length: Math.min(availableParallelism(), adapter.cpu ? 2 : 6) }, async () => {
    while (jobs.length) await run(jobs.shift());
  }),
);
console.log(`${totals.passed} passed, ${totals.failed} failed${totals.skipped ? `, ${totals.skipped} skipped` : ''}`);
process.exitCode = totals.failed || !totals.passed ? 1 : 0;
