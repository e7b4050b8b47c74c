// Whole commands on a GPU's kernels, real or under VERSUS_EMULATE, against the same commands on the CPU driver's.

import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Papa from 'papaparse';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { evalCommand } from '../../src/cli/eval';
import { predictCommand } from '../../src/cli/predict';
import { trainCommand } from '../../src/cli/train';
import { loadModel } from '../../src/models/load';
import { diskStore } from '../../src/node/disk';
import { assertClose, assertRejects, assertSameBits } from '../support/assert';
import { fileWith, json, jsonLines, versus } from '../support/command';
import { withMesa } from '../support/mesa';
import { newFolder, testDevice, tinyPath, withFields } from '../support/suite';

const emulated = process.env.VERSUS_EMULATE;
delete process.env.VERSUS_EMULATE;
const [onGpu, wgsl] = [emulated ? ['--emulate', emulated] : [], newFolder()];
// Where there is no CPU driver, the GPU's own portable kernels in f32 have to do.
const reference = await testDevice({ device: 'cpu' }).catch(() => testDevice());
process.env.VERSUS_WGSL_DIR = wgsl;
const gpu = await testDevice({ emulate: emulated });
const precision = gpu.resolve('auto');
const TOLERANCE = { f32: 2e-4, f16: 2e-2 }[precision];

/** Runs a command in this process, so that the pipelines are compiled only once. */
async function run(device, [name, ...args]) {
  const printed = [];
  const shell = {
    print: async (text) => printed.push(text),
    withDevice(options, work) {
      assert.is(options.emulate, device.emulates);
      return work(device);
    },
  };
  const command = { train: trainCommand, eval: evalCommand, predict: predictCommand }[name](shell);
  await command.parseAsync([...args, ...(device === gpu ? onGpu : ['--precision', 'f32'])], { from: 'user' });
  return printed.join('\n');
}

const ROWS = [
  ['Go is faster than Ruby at sorting.', 'Go', 'Ruby', 'sorting', 'better'],
  ['This tea is worse than coffee.', 'tea', 'coffee', '', 'worse'],
  ['Red is as good as blue.', 'Red', 'blue', '', 'same'],
];
const table = fileWith(Papa.unparse([['sentence', 'target1', 'target2', 'aspect', 'label'], ...ROWS]));

async function train(device, [task, family, ...more], out = join(newFolder(), 'run')) {
  const inputs = ['--model', tinyPath(family), '--train', table, '--valid', table, '--out', out];
  await run(device, ['train', task, ...inputs, '--epochs', '3', ...more]);
  return out;
}

const logOf = (out) => jsonLines(readFileSync(join(out, 'log.jsonl'), 'utf8'));

/** Fractions must be close, and all else the same. */
function assertAgree(got, want, what) {
  const fractions = [[], []];
  const [left, right] = [got, want].map((value, side) =>
    JSON.stringify(value, (key, field) =>
      typeof field === 'number' && !/^(row|rows|tokens|start|end|document)$/.test(key)
        ? // The tolerance is a loss's, and a perplexity is e to the loss.
          fractions[side].push(key === 'perplexity' ? Math.log(field) : field)
        : field,
    ),
  );
  assert.is(left, right, what);
  assertClose(...fractions, 0, what, TOLERANCE);
}

const short = ['--set', 'maxOutput=24'];
const RECIPES = [
  ...['bert', 'roberta', 'xlnet'].map((family) => ['cort', family]),
  ['gcre', 'gpt2', ...short],
  ...['tagger', 'crf', 'spans'].map((method) => ['gcre', 'bert', '--set', `method=${method}`]),
  ['classify', 'distilbert'],
  ['lm', 'llama'],
];

/** LoRA takes the same kernels on every model, so most emulations try it on two. */
const withLora = RECIPES.filter(([, family], i) => !emulated || emulated === 'minimum' || family === 'gpt2' || !i);

for (const recipe of [...RECIPES, ...withLora.map((whole) => [...whole, '--lora', '4'])]) {
  test(`train, eval and predict ${recipe.join(' ')}`, async () => {
    const [out, expected] = [await train(gpu, recipe), logOf(await train(reference, recipe))];
    for (const key of ['loss', 'gradNorm'])
      assertClose(...[logOf(out), expected].map((log) => log.map((step) => step[key])), TOLERANCE, key);
    for (const [args, parse] of [
      [['eval', out, '--test', table, '--json'], JSON.parse],
      [['predict', out, table], jsonLines],
    ])
      assertAgree(parse(await run(gpu, args)), parse(await run(reference, args)), args[0]);
  });
}

for (const [recipe, file] of [
  [['cort', 'bert'], 'model.safetensors'],
  [['gcre', 'gpt2', ...short, '--lora', '4'], 'adapter_model.safetensors'],
]) {
  test(`a stopped run resumes to the same bits: ${recipe.join(' ')}`, async () => {
    const out = join(newFolder(), 'run');
    const step = (_, work) => {
      process.emit('SIGINT', 'SIGINT');
      return work();
    };
    await assertRejects(() => withFields(gpu, { step }, () => train(gpu, recipe, out)), /Stopped/);
    assert.is(logOf(out).length, 1);
    const runs = [await train(gpu, [...recipe, '--resume'], out), await train(gpu, recipe)];
    assertSameBits(...runs.map((folder) => readFileSync(join(folder, file))));
    assert.equal(...runs.map(logOf));
  });
}

for (const family of ['gpt2', 'llama'])
  test(`generate on ${family}`, async () => {
    const sampling = { maxNewTokens: 4, temperature: 0.8, topK: 20, topP: 0.9, seed: 1 };
    const texts = [];
    for (const [device, options] of [[gpu], [reference, { precision: 'f32' }]]) {
      const model = await loadModel(device, diskStore(tinyPath(family)), options);
      const greedy = await model.generate(['Go is', 'This tea is worse', ''], { maxNewTokens: 6 });
      texts.push([...(await model.generate(['Go is'], sampling)), ...greedy]);
      model.dispose();
    }
    assert.ok(texts[0].every(Boolean));
    assert.equal(...texts);
    const flags = ['--max-new-tokens', '4', '--temperature', '0.8', '--top-k', '20', '--top-p', '0.9', '--seed', '1'];
    if (family === 'llama')
      assert.is((await json('generate', tinyPath(family), 'Go is', '--no-chat', ...flags, ...onGpu)).text, texts[1][0]);
  });

test('analyze, with adapters that know three sentences by heart', async () => {
  const byHeart = ['--epochs', '60', '--lr', '0.01', '--lora', '16'];
  const runs = [
    ...['--cort', await train(reference, ['cort', 'bert', ...byHeart, '--set', 'rename=0'])],
    ...['--gcre', await train(reference, ['gcre', 'gpt2', ...byHeart, ...short, '--set', 'constrainLoss=true'])],
  ];
  const text = ROWS.map(([sentence]) => sentence).join(' ');
  for (const search of [[], ['--threshold', '0.3']]) {
    const { stdout } = await versus(['analyze', '--text', text, '--format', 'jsonl', ...runs, ...search, ...onGpu]);
    assert.equal(
      jsonLines(stdout).map(({ sentence, targets: [a, b], aspect, opinion }) => [
        ...[sentence, a.text, b.text, aspect?.text ?? '', opinion],
      ]),
      ROWS,
    );
  }
});

for (const family of ['bert', 'xlnet', 'gpt2', 'llama'])
  test(`verify ${family}`, async () =>
    assert.ok((await json('verify', '--model', tinyPath(family), '--precision', 'auto', ...onGpu)).passed));

const profileArgs = async () => [
  'profile',
  'eval',
  await train(reference, RECIPES[0]),
  '--test',
  table,
  '--warmup',
  '0',
];

if (gpu.gpu.features.has('timestamp-query')) {
  test('bench', async () => {
    const { ceilings, results } = await json('bench', 'matmul.nt', '--shape', '67x129x35', ...onGpu);
    assert.ok(Object.values(ceilings).every((rate) => rate > 0));
    assert.equal([results[0].variant, results[0].precision], [gpu.kernels.matmul, precision]);
    assert.ok(results[0].gflops > 0);
  });

  test('profile', async () => {
    const { kernels } = await json(...(await profileArgs()), ...onGpu);
    assert.ok(kernels.some(({ kernel, ms }) => `matmul/${gpu.kernels.matmul}`.startsWith(kernel) && ms > 0));
  });
} else {
  test('bench and profile say that they need timestamps', async () => {
    for (const args of [['bench', 'softmax'], await profileArgs()])
      assert.match((await versus([...args, ...onGpu], { code: 1 })).stderr, /has no timestamps/);
  });
}

if (emulated)
  test("no kernel for CPU drivers ran, and none binds more than WebGPU's default of 8 buffers", () => {
    assert.not.ok(gpu.pipelines.compiled.some(({ kernel }) => kernel.startsWith('cpu/')));
    assert.ok(gpu.pipelines.compiled.every(({ bindings }) => bindings.length <= 8));
  });

const target = { nvidia: 'sm89', amd: 'rdna3', apple: 'm1' }[emulated];
if (target) {
  const { ifMesa } = await withMesa(`compiling the commands' pipelines for ${target}`);
  ifMesa(`every pipeline that those commands used compiles for ${target}`, async () => {
    assert.ok(readdirSync(wgsl).length >= new Set(gpu.pipelines.compiled.map(({ code }) => code)).size);
    // Mesa's driver for Apple has no subgroup matrices.
    for (const file of readdirSync(wgsl))
      if (target === 'm1' && readFileSync(join(wgsl, file), 'utf8').includes('subgroup_matrix'))
        rmSync(join(wgsl, file));
    const { length } = readdirSync(wgsl);
    assert.match(
      (await versus(['inspect', wgsl, '--target', target, '--check'])).stdout,
      `${length} pipelines compiled`,
    );
  });
}

test.run();
