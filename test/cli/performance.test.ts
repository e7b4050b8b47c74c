// bench, profile and tune, run as a user runs them. No test here depends on how fast anything is.

import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { matchBenchmarks } from '../../src/bench/benchmark';
import { SAMPLE } from '../../src/data/sample';
import { benchmarkGroups } from '../../src/node/benchmarks';
import { cachePath } from '../../src/node/paths';
import { assertRefused, fileWith, json, versus } from '../support/command';
import { newFolder, testDevice, tinyPath } from '../support/suite';

const device = await testDevice();
const SOFTMAX = ['bench', 'softmax', '--shape', '33x65'];

test('bench gives each form of a shape, with the ceilings and what was measured on', async () => {
  const svg = join(newFolder(), 'roofline.svg');
  const {
    device: described,
    results,
    ceilings,
    commit,
  } = await json('bench', 'matmul', '--shape', '33x65x17', '--roofline', svg);
  assert.equal(
    results.map(({ name, shape }) => `${name} ${shape}`),
    ['nn', 'nt', 'tn'].map((form) => `matmul.${form} 33x65x17`),
  );
  for (const { ms, minMs, maxMs, gflops, gbps, computeShare, copyShare, variant } of results) {
    assert.ok(Math.abs(gflops * ms * 1e6 - 2 * 33 * 65 * 17) < 1 && minMs <= ms && ms <= maxMs);
    assert.equal(
      [computeShare, copyShare],
      [gflops / ceilings[variant.startsWith('tensor') ? 'tensorGflops' : 'gflops'], gbps / ceilings.gbps],
    );
  }
  assert.ok(described.name && described.driver && described.toggles.includes('disable_robustness'));
  assert.ok(existsSync('.git') ? /^[0-9a-f]{40}/.test(commit) : commit === null);
  assert.is(readFileSync(svg, 'utf8').match(/<title>matmul/g).length, 3);
});

test('--compare exits 1 only if something is slower', async () => {
  const report = await json(...SOFTMAX);
  const earlier = (factor) =>
    fileWith(JSON.stringify({ ...report, results: report.results.map((r) => ({ ...r, ms: factor * r.ms })) }));
  assert.match((await versus([...SOFTMAX, '--compare', earlier(1e4)])).stdout, /softmax\.backward .* faster\n0 of 2/);
  assert.match(
    (await versus([...SOFTMAX, '--compare', earlier(1e-4)], { code: 1 })).stdout,
    /softmax\.forward .* slower/,
  );
  assert.match(
    (await versus(['bench', 'gelu.forward', '--shape', '3x3', '--compare', earlier(1)], { code: 2 })).stderr,
    /none of these benchmarks/,
  );
});

test('whole models are checked and timed', async () => {
  const { results } = await json('bench', 'inference', '--shape', '2x5', '--layers', '1');
  assert.equal(
    results.map(({ name, shape, tokensPerSecond, ms }) => [name, shape, Math.round((tokensPerSecond * ms) / 1000)]),
    [['inference', '2x5, 1 layers', 10]],
  );
});

test('a step in the kernels of a GPU has at most 280 dispatches', async () => {
  const { results } = await json('bench', 'host');
  // On a GPU the count follows its tuning.
  assert.ok(results[0].dispatches > 200 && (results[0].dispatches <= 280 || !device.cpu));
});

test('mistakes are refused', async () => {
  await assertRefused(['bench', '--shape', '3x4'], /MxNxK/);
  await assertRefused(['bench', 'layernorm', '--shape', '3x4x5'], /layernorm takes ROWSxWIDTH/);
  await assertRefused(['bench', 'softmax', '--shape', '99999x99999'], /over the limit/);
  await assertRefused(['bench', 'fft'], /No benchmark matches/);
  await assertRefused(['bench', '--compare', fileWith('{}')], /device is missing/);
  await assertRefused(['profile', 'predict', 'a', 'b', '--steps', '0'], /--steps takes a whole number/);
  assert.match((await versus(['tune', 'fft'], { code: 2 })).stderr, /No search matches/);
});

const training = (out, steps) => [
  'train',
  'cort',
  '--model',
  tinyPath('bert'),
  '--data',
  'sample',
  '--out',
  out,
  '--max-steps',
  steps,
];
const run = join(newFolder(), 'run');

test('profiling a run leaves its bits alone, and gives a trace and the WGSL', async () => {
  const [plain, trace, wgsl] = [join(newFolder(), 'run'), join(newFolder(), 'trace.json'), newFolder()];
  const { profiled, unprofiled, kernels, shapes, memory } = await json(
    'profile',
    ...training(run, '6'),
    '--trace',
    trace,
    '--wgsl',
    wgsl,
  );
  await versus(training(plain, '6'));
  assert.ok(readFileSync(join(run, 'model.safetensors')).equals(readFileSync(join(plain, 'model.safetensors'))));

  assert.equal([profiled.steps, unprofiled.steps], [3, 2]);
  assert.is(kernels.find(({ kernel }) => kernel === 'optim/decide').calls, 1);
  for (const lines of [kernels, shapes])
    assert.ok(Math.abs(lines.reduce((total, { ms }) => total + ms, 0) / profiled.gpuMs - 1) < 1e-9);
  assert.ok(unprofiled.hostMs > 0 && unprofiled.hostMs <= unprofiled.ms && memory.deviceMiB > 0);
  const spans = JSON.parse(readFileSync(trace)).traceEvents.filter(({ ph }) => ph === 'X');
  const dispatches = spans.filter(({ args }) => args.phase);
  assert.is(dispatches.length, Math.round(3 * profiled.dispatches));
  for (const { ts, dur, args } of dispatches) {
    const around = spans.filter((outer) => outer.ts <= ts && ts + dur <= outer.ts + outer.dur).map(({ name }) => name);
    assert.ok(around.includes(args.phase));
    assert.ok(args.layer === undefined || around.includes(`layer ${args.layer} ${args.phase}`));
  }
  for (const name of ['optimizer', 'layer 0 forward', 'layer 1 backward'])
    assert.ok(
      spans.some((span) => span.name === name),
      name,
    );

  // Every row leads to a benchmark, and one of each is run.
  const leads = new Map(shapes.map(({ bench }) => [bench.split(' ')[0], bench.split(' ')]));
  for (const [name, args] of leads) {
    const { benchmarks } = matchBenchmarks(benchmarkGroups(), name, { shape: args[2]?.split('x').map(Number) });
    const benchmark = benchmarks.find(({ names }) => names.some((one) => one.startsWith(name)));
    assert.ok((await benchmark.run({ device, precision: 'f32' }, args[2].split('x').map(Number))).length, name);
  }
  assert.ok(spans.every(({ ts, dur }) => ts > 0 && dur >= 0));
  const code = readFileSync(
    join(
      wgsl,
      readdirSync(wgsl).find((file) => file.includes('optim-adamw')),
    ),
    'utf8',
  );
  assert.ok(code.includes('@compute') && !code.includes('{{'));
});

test('one batch of predictions is enough to profile, and one training step comes with a warning', async () => {
  const { stdout } = await versus(['profile', 'predict', run, fileWith(SAMPLE.test)]);
  assert.match(stdout, /attention\/forward[\s\S]*\nprofiled +1 [\s\S]*\nunprofiled +1 [\s\S]*Peak memory/);
  assert.is((await json('profile', 'eval', run, '--data', 'sample')).profiled.steps, 1);
  assert.match((await versus(['profile', ...training(join(newFolder(), 'run'), '1')])).stderr, /include compiling/);
});

test('what tune saves is used from then on, until it is damaged or reset', async () => {
  const cache = newFolder();
  if (existsSync(cachePath('lavapipe'))) symlinkSync(cachePath('lavapipe'), join(cache, 'lavapipe'));
  const inCache = async (...args) => (await versus(args, { env: { VERSUS_CACHE_DIR: cache } })).stdout;
  const items = async () => JSON.parse(await inCache('devices', '--json')).find(({ chosen }) => chosen).kernels.items;
  const { searches, device: tuned } = JSON.parse(await inCache('tune', 'columns', '--json'));
  assert.equal(
    searches.map(({ name, rejected }) => [name, rejected]),
    [['columns', []]],
  );

  const file = join(cache, 'tuning', readdirSync(join(cache, 'tuning'))[0]);
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file)), items: 13 }));
  assert.is(await items(), 13);
  writeFileSync(file, '{');
  assert.is(await items(), tuned.kernels.items);
  await inCache('tune', '--reset');
  assert.not.ok(existsSync(file));
});

test.run();
