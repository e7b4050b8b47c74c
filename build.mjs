// Builds dist/ from src/ and kernels/, installing the dependencies first on a fresh checkout.

import { execFileSync, execSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const root = import.meta.dirname;

function kernelSources() {
  const files = readdirSync(join(root, 'kernels'), { recursive: true, encoding: 'utf8' }).filter((file) =>
    file.endsWith('.wgsl'),
  );
  const entry = (file) => [
    file.slice(0, -'.wgsl'.length).replaceAll('\\', '/'),
    readFileSync(join(root, 'kernels', file), 'utf8'),
  ];
  return Object.fromEntries(files.sort().map(entry));
}

/** Null unless this is a checkout. */
function commit() {
  if (!existsSync(join(root, '.git'))) return null;
  const { stdout } = spawnSync('git', ['describe', '--always', '--dirty', '--abbrev=40', '--exclude=*'], {
    cwd: root,
    encoding: 'utf8',
  });
  return stdout?.trim() || null;
}

const kernels = {
  name: 'kernels',
  setup(build) {
    build.onResolve({ filter: /^versus:kernels$/ }, ({ path }) => ({ path, namespace: 'kernels' }));
    build.onLoad({ filter: /./, namespace: 'kernels' }, () => ({
      contents: JSON.stringify(kernelSources()),
      loader: 'json',
    }));
  },
};

/** @type {import('esbuild').BuildOptions} */
const FOR_NODE = { splitting: true, platform: 'node', target: 'node26', packages: 'external', sourcemap: true };

export async function bundle(entryPoints, outdir, options = FOR_NODE) {
  if (!existsSync(join(root, 'node_modules', 'esbuild')))
    execSync('npm ci --include=dev', { cwd: root, stdio: ['ignore', 2, 2] });
  const { build } = await import('esbuild');
  if (options === FOR_NODE) rmSync(join(root, outdir), { recursive: true, force: true });
  await build({
    absWorkingDir: root,
    entryPoints,
    outdir,
    bundle: true,
    format: 'esm',
    ...options,
    loader: { '.csv': 'text' },
    define: { BUILD_COMMIT: JSON.stringify(commit()) },
    plugins: [kernels],
  });
}

export async function buildDist() {
  const children = { trial: 'src/node/trial-process.ts', inspect: 'src/node/inspect-process.ts' };
  const programs = { cli: 'src/cli/main.ts', start: 'src/cli/start.ts', ...children };
  await bundle({ index: 'src/index.ts', bench: 'src/node/bench.ts', ...programs }, 'dist');
  await bundle({ browser: 'src/browser.ts' }, 'dist', { platform: 'browser', target: 'es2025', minify: true });
}

function buildDeclarations() {
  const folder = join(root, 'dist', 'types');
  const options = [
    '--noEmit',
    'false',
    '--declaration',
    '--emitDeclarationOnly',
    '--rootDir',
    'src',
    '--outDir',
    folder,
  ];
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...options], {
    cwd: root,
    stdio: ['ignore', 2, 2],
  });
  // Projects that resolve modules as Node does need the extensions.
  for (const file of readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.d.ts'),
  )) {
    const path = join(folder, file);
    writeFileSync(path, readFileSync(path, 'utf8').replace(/((?:from |import\()['"]\.[^'"]*)/g, '$1.js'));
  }
}

if (import.meta.main) {
  await buildDist();
  if (!process.argv.includes('--no-types')) buildDeclarations();
}
