// Everything worth knowing about an adapter, in one JSON file, with no network and in under ten minutes: op tests on every
// variant, parity with PyTorch, every command on tiny models, tuning, our benchmarks and PyTorch's. Needs `npm ci`, or its
// packages and a build.
//
//   node bench/hardware.mjs [FILE [STAGE...]]

import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { buildDist } from '../build.mjs';

const SECONDS = 580;
const file = resolve(process.argv[2] ?? 'hardware.json');
const wanted = process.argv.slice(3);
const cwd = fileURLToPath(new URL('..', import.meta.url));
const report = {
  date: new Date().toISOString(),
  node: process.version,
  processor: `${cpus().length} × ${cpus()[0]?.model}`,
  stages: {},
};

const lines = (output) => output.split('\n').filter(Boolean);
const jsonLines = (output) => lines(output).map((line) => JSON.parse(line));

let running;
function stop() {
  // A stage has children of its own, so it is a process group.
  if (running?.exitCode === null) process.kill(-running.pid, 'SIGKILL');
}
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
process.on('exit', stop);

/** A stage may run until only `reserve` seconds are left for the rest. The file is written after each. */
async function stage(name, reserve, args, parse = JSON.parse) {
  if (name !== 'devices' && wanted.length && !wanted.includes(name)) return undefined;
  const start = process.uptime();
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, HF_HUB_OFFLINE: '1' }, detached: true });
  running = child;
  const timer = setTimeout(stop, 1000 * Math.max(0, SECONDS - reserve - start));
  const ended = new Promise((done) => child.on('close', (code, signal) => done(signal ?? code)));
  const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), ended]);
  clearTimeout(timer);
  running = undefined;
  const status = { 0: 'ok', SIGKILL: 'out of time' }[code] ?? 'failed';
  const output = stdout && (status === 'ok' || parse !== JSON.parse) ? parse(stdout) : undefined;
  const seconds = Math.round(process.uptime() - start);
  report.stages[name] = { command: `node ${args.join(' ')}`, status, seconds, output, notes: lines(stderr).slice(-20) };
  writeFileSync(file, `${JSON.stringify(report, null, 2)}\n`);
  console.error(`${name}: ${status}, ${seconds} s`);
  if (status !== 'ok') process.exitCode = 1;
  return output;
}

await buildDist();
const versus = (...args) => ['dist/cli.js', ...args, '--json'];
const adapter = (await stage('devices', 0, versus('devices')))?.find(({ chosen }) => chosen);
if (adapter) {
  console.error(`Adapter: ${adapter.name}`);
  // A CPU driver fits the time only with short models, and one shape for each comparison.
  const small = (...args) => (adapter.cpu ? args : []);
  const reserve = (onCpu, onGpu) => (adapter.cpu ? onCpu : onGpu);
  const pytorch = (...args) => [
    'bench/compare.mjs',
    ...args,
    ...small('--layers', '1'),
    '--json',
    '--peers',
    'pytorch',
  ];
  // A CPU driver runs the commands on an emulated GPU, and its ops at one width.
  const [ops, commands] = adapter.cpu ? ['ops/ops at 128', 'commands on minimum'] : ['ops/ops', 'gpus/commands'];
  await stage(
    'tests',
    reserve(390, 470),
    [
      'test/run.mjs',
      ops,
      'ops/tensor',
      'ops/limits',
      'ops/crf',
      adapter.cpu ? 'models/parity natively' : 'models/parity',
    ],
    lines,
  );
  await stage('commands', reserve(300, 360), ['test/run.mjs', commands], lines);
  await stage('tune', reserve(220, 270), versus('tune', ...small('wide')));
  await stage('kernels', reserve(100, 200), versus('bench', 'kernels'));
  await stage('models', reserve(50, 160), versus('bench', 'models', ...small('--layers', '1')));
  await stage('pytorch', reserve(0, 90), pytorch(...small('step', 'inference', '--shape', '4x32')), jsonLines);
  if (!adapter.cpu)
    await stage('torch.compile', 0, pytorch('step', '--compile', '--precision', adapter.precision), jsonLines);
}
console.error(`Wrote ${file}`);
