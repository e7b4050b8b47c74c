// Builds everything, makes sure that there is an adapter, and runs each test file in a process of its own.
//
//   npm test [-- PART_OF_A_JOB_NAME ...]
//   npm test -- --slow          the jobs that a plain run leaves out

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
const atWidth = (bits, slow) => ({ label: `at ${bits} bits`, env: { LP_NATIVE_VECTOR_WIDTH: String(bits) }, slow });
// Most of the tests' time goes to compiling, which for the narrowest vectors takes under half as long.
const emulating = (gpu, slow) => ({
  label: `on ${gpu}`,
  env: { VERSUS_EMULATE: gpu, LP_NATIVE_VECTOR_WIDTH: '128' },
  slow,
});
const GPUS = ['nvidia', 'amd', 'apple', 'intel'];

/** The files that do not simply run once. lavapipe's vector width sets its subgroup size, and its matrices need 256 bits. */
const JOBS = {
  ...(lavapipe && {
    'ops/ops': [atWidth(128), atWidth(256, true), atWidth(512, true)],
    'ops/core': [{ label: 'natively' }, ...['minimum', ...GPUS].map((gpu) => emulating(gpu, true))],
    'ops/tensor-cores': [atWidth(256)],
    'models/parity': [{ label: 'natively' }, ...['minimum', ...GPUS].map((gpu) => emulating(gpu, true))],
    'gpus/commands': [emulating('minimum'), ...GPUS.map((gpu) => emulating(gpu, true))],
  }),
  'gpus/ops': lavapipe ? GPUS.map((gpu) => emulating(gpu, true)) : [],
  'gpus/emulation': lavapipe ? [{}] : [],
  'gpus/inspect': [{ slow: true }],
  'gpus/races': [{ slow: true }],
};

const filters = process.argv.slice(2).filter((word) => word !== '--slow');
const jobs = names
  .flatMap((name) => (JOBS[name] ?? [{}]).map((job) => ({ ...job, name, title: `${name} ${job.label ?? ''}`.trim() })))
  .filter(({ title, slow = false }) =>
    filters.length ? filters.some((filter) => title.includes(filter)) : slow === process.argv.includes('--slow'),
  );
// The longest go first, so that no core is left idle at the end.
const isLong = ({ name }) =>
  /^(ops\/(ops|tensor)|gpus\/(commands|inspect|races)|cli\/analyze|package\/install)/.test(name);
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
