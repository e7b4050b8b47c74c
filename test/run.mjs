// Builds everything, makes sure that there is an adapter, and runs each test file in a process of its own.
//
//   npm test [-- PART_OF_A_FILE_NAME ...]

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

/** lavapipe's vector width sets its subgroup size. Its subgroup matrices work only at 256 bits. */
function widthsFor(name) {
  if (!adapter.name.startsWith('llvmpipe')) return [undefined];
  return { 'ops/ops': ['128', '256', '512'], 'ops/tensor-cores': ['256'] }[name] ?? [undefined];
}

const filters = process.argv.slice(2);
const jobs = names
  .filter((name) => !filters.length || filters.some((filter) => name.includes(filter)))
  .flatMap((name) => widthsFor(name).map((width) => ({ name, width })));
const totals = { passed: 0, failed: 0, skipped: 0 };

async function run({ name, width }) {
  const start = performance.now();
  const env = { ...process.env, NO_COLOR: '1', ...(width && { LP_NATIVE_VECTOR_WIDTH: width }) };
  const child = spawn(process.execPath, ['--enable-source-maps', `.test-build/${name}.js`], {
    env,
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
  console.log(
    `${failed ? 'FAIL' : 'ok  '} ${name}${width ? ` at ${width} bits` : ''} (${passed} of ${total}, ${seconds} s)`,
  );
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
