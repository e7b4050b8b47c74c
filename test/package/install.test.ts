// The package as it is installed outside the checkout, from a tarball and from a git URL.

import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { newFolder } from '../support/suite';

const run = (cwd, command, ...args) =>
  execFileSync(command, args, {
    cwd,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 300_000,
    shell: process.platform === 'win32',
  });

// A copy, since packing rebuilds the dist/ that other tests are using.
const source = newFolder();
for (const entry of [
  'src',
  'kernels',
  'weights',
  'docs',
  'build.mjs',
  'tsconfig.json',
  'package.json',
  'package-lock.json',
  '.gitignore',
])
  cpSync(entry, join(source, entry), { recursive: true });
run(source, 'git', 'init', '--quiet');
run(source, 'git', 'add', '.');
run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '-m', 'Copy');

function installed(spec) {
  const project = newFolder();
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', spec);
  return project;
}

const TINY = join('node_modules', 'versus-gpu', 'weights', 'reference');

function assertWorks(project) {
  const versus = (...args) => run(project, 'npx', '--no', 'versus', ...args);
  const training = ['--model', join(TINY, 'bert'), '--data', 'sample', '--out', 'first', '--max-steps', '2'];
  assert.match(versus('train', 'cort', ...training), /macroF1/);
  assert.match(
    versus('analyze', '--text', 'The Civic gets better mileage than the Corolla.'),
    /Civic +better +Corolla/,
  );
}

let project = '';

test('from a tarball, the command trains and analyzes', () => {
  run(source, 'npm', 'pack');
  project = installed(
    join(
      source,
      readdirSync(source).find((file) => file.endsWith('.tgz')),
    ),
  );
  assertWorks(project);
});

test('from a git URL, the command trains and analyzes', () => assertWorks(installed(`git+${pathToFileURL(source)}`)));

test('the adapters are under 10 MiB together', () => {
  const files = ['cort', 'gcre', 'filter'].flatMap((task) =>
    readdirSync(join('weights', task)).map((file) => join('weights', task, file)),
  );
  assert.ok(files.reduce((bytes, file) => bytes + statSync(file).size, 0) < 10 * 2 ** 20);
});

test('importing starts nothing', () => {
  const script = `const seen = () => JSON.stringify([Object.keys(globalThis), process.env, process.eventNames()]);
    const before = seen();
    await import('versus-gpu');
    const native = process.report.getReport().sharedObjects.filter((path) => /dawn|koffi|vulkan/i.test(path));
    console.log(JSON.stringify([seen().replace(/,"__zod[^"]*"/g, '') === before, native]));`;
  assert.equal(JSON.parse(run(project, process.execPath, '--input-type=module', '-e', script)), [true, []]);
});

for (const page of ['library', 'kernels']) {
  const examples = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/^```js\n(.*?)^```/gms)];
  test(`the examples in docs/${page}.md run, and exit by themselves`, () => {
    assert.ok(examples.length);
    for (const [, code] of examples) {
      const tiny = code
        .replace("'sentence-transformers/all-MiniLM-L6-v2'", JSON.stringify(join(TINY, 'bert')))
        .replace("'distilbert/distilgpt2'", JSON.stringify(join(TINY, 'gpt2')));
      writeFileSync(join(project, 'example.js'), tiny);
      const stdout = run(project, process.execPath, 'example.js');
      assert.is(Boolean(stdout), code.includes('console.log'), code);
      assert.not.match(stdout, /NaN|undefined/);
    }
  });
}

test('the declarations type a program, and refuse a wrong one', () => {
  writeFileSync(
    join(project, 'typed.ts'),
    `import { cort, type Opinion, openDevice, openRun } from 'versus-gpu';
    const predictor = await (await openRun('runs/cort', cort)).load(await openDevice());
    export const label: Opinion | null = (await predictor.predict([{ sentence: '' }]))[0].label;
    // @ts-expect-error
    await predictor.predict([{ sentence: 1 }]);`,
  );
  run(
    project,
    process.execPath,
    resolve('node_modules/typescript/bin/tsc'),
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    'typed.ts',
  );
});

test.run();
