// Builds dist/ from src/ and kernels/, installing the dependencies first on a fresh checkout.

import { execSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('.', import.meta.url));

function kernelSources() {
  const files = readdirSync(join(root, 'kernels'), { recursive: true }).filter((file) => file.endsWith('.wgsl'));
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

export async function bundle(entryPoints, outdir) {
  if (!existsSync(join(root, 'node_modules', 'esbuild')))
    execSync('npm ci --include=dev', { cwd: root, stdio: ['ignore', 2, 2] });
  const { build } = await import('esbuild');
  rmSync(join(root, outdir), { recursive: true, force: true });
  await build({
    absWorkingDir: root,
    entryPoints,
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    sourcemap: true,
    loader: { '.csv': 'text' },
    define: { BUILD_COMMIT: JSON.stringify(commit()) },
    plugins: [kernels],
  });
}

export const buildDist = () =>
  bundle(
    {
      index: 'src/index.ts',
      bench: 'src/node/bench.ts',
      cli: 'src/cli/main.ts',
      start: 'src/cli/start.ts',
      trial: 'src/node/trial-process.ts',
    },
    'dist',
  );

if (process.argv[1] === fileURLToPath(import.meta.url)) await buildDist();
