// Times versus beside other engines in one run, on the same adapter, inputs and precision. docs/performance.md has the method.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command, Option } from 'commander';
import { openDevice } from '#library';
import { CONTESTS } from './contests.mjs';

const PEERS = {
  'jax-js': './peers/jax.mjs',
  onnxruntime: './peers/onnx.mjs',
  borch: './peers/borch.mjs',
  pytorch: './pytorch/engines.mjs',
};
const CURES = {
  pytorch: 'Set PYTHON to one with torch and transformers.',
  borch: 'Run: pip install --no-deps --target bench/peers/pyborch pyborch==1.14.1',
};

const numbers = (text) => text.split('x').map(Number);
const program = new Command('node bench/compare.mjs')
  .addArgument(new Argument('[contests...]').choices(Object.keys(CONTESTS)))
  .addOption(new Option('--peers <names...>').choices(Object.keys(PEERS)).default(Object.keys(PEERS)))
  .option('--shape <shape>', 'MxNxK for matmul, and BATCHxLENGTH for the others', numbers)
  .option('--layers <count>', 'shorten the whole models', Number)
  .option('--rounds <count>', 'how often each engine is timed', Number)
  .addOption(new Option('--precision <type>', 'by default f32, and f16 too where it is faster').choices(['f32', 'f16']))
  .option('--compile', 'time the step under torch.compile with CUDA graphs too')
  .option('--device <name>')
  .option('--json', 'print a line of JSON for each result')
  .parse();
const options = program.opts();
const axesOf = (name) => (name === 'matmul' ? 3 : 2);
const names = program.args.length
  ? program.args
  : Object.keys(CONTESTS).filter((name) => !options.shape || options.shape.length === axesOf(name));
if (
  options.shape &&
  !(
    names.length &&
    names.every((name) => options.shape.length === axesOf(name)) &&
    options.shape.every((length) => Number.isInteger(length) && length > 0)
  )
)
  program.error('--shape takes MxNxK for matmul, and BATCHxLENGTH for the others.', { exitCode: 2 });

const device = await openDevice({ device: options.device, onNote: console.error });
console.error(`Adapter: ${device.name}, ${device.driver}`);
const folder = mkdtempSync(join(tmpdir(), 'versus-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

const engines = [];
for (const name of options.peers) {
  try {
    engines.push(...(await (await import(PEERS[name])).open(device, options)));
  } catch (error) {
    const cure = CURES[name] ?? 'Run: npm ci --prefix bench/peers';
    console.error(`${name} is left out: ${error.message.split('\n')[0]}. ${cure}`);
  }
}

function assertAgrees(got, want, tolerance) {
  const allowed = tolerance * want.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const wrong = want.findIndex((value, i) => !(Math.abs(got[i] - value) <= allowed));
  if (wrong >= 0) throw new Error(`it gave ${got[wrong]} at element ${wrong}, where versus gave ${want[wrong]}`);
}

/** An entrant is timed only after its result has agreed with ours. */
async function enter(contest, task, engine, want) {
  let entrant;
  try {
    entrant = await engine[contest](task);
    assertAgrees(await entrant.result(), want, task.tolerance);
    return { name: engine.name, ...entrant };
  } catch (error) {
    if (process.env.VERSUS_DEBUG) console.error(error);
    await entrant?.dispose();
    report({ contest, ...task.line, peer: engine.name, error: error.message.split('\n')[0] });
    process.exitCode = 1;
    return [];
  }
}

async function race(contest, task, rivals) {
  const want = await task.result();
  await task.run();
  const entrants = [task];
  for (const engine of rivals) entrants.push(...[await enter(contest, task, engine, want)].flat());
  const times = entrants.map(() => /** @type {number[]} */ ([]));
  // Taking turns gives each the same share of a noisy machine.
  for (let round = 0; round < (options.rounds ?? (device.cpu ? 3 : 15)); round++) {
    for (const [i, { run }] of entrants.entries()) {
      const start = performance.now();
      // An engine in another process times itself.
      const ms = (await run())?.ms ?? performance.now() - start;
      times[i].push(ms / (task.repeats ?? 1));
    }
  }
  const [ms, ...others] = times.map((list) => list.sort((a, b) => a - b)[list.length >> 1]);
  for (const [i, { name, peakMiB }] of entrants.slice(1).entries()) {
    const peerMiB = await peakMiB?.();
    const memory = peerMiB && { MiB: Math.round(device.pool.peakBytes / 2 ** 20), peerMiB };
    report({ contest, ...task.line, peer: name, ms, peerMs: others[i], speedup: others[i] / ms, ...memory });
  }
  for (const { dispose } of entrants) await dispose();
}

const results = [];
function report(line) {
  const rounded = JSON.stringify(line, (_, value) =>
    typeof value === 'number' ? Number(value.toPrecision(4)) : value,
  );
  results.push(JSON.parse(rounded));
  (options.json ? console.log : console.error)(rounded);
}

for (const contest of names) {
  for (const precision of options.precision ? [options.precision] : new Set([device.resolve('auto'), 'f32'])) {
    const rivals = engines.filter((engine) => engine[contest] && engine.takes(contest, precision));
    if (!rivals.length) continue;
    const context = { device, precision, layers: options.layers, shape: options.shape, folder };
    for await (const task of CONTESTS[contest](context)) {
      await race(
        contest,
        task,
        rivals.filter(({ padded = true }) => padded || !task.padded),
      );
      device.pool.trim();
    }
  }
}
if (!options.json) console.table(results);
// The peers leave handles open.
process.exit(results.length ? undefined : 1);
