// The old side of `bench --against`: one kernel file in place of ours, or a whole revision of the checkout.

import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import sources from 'versus:kernels';
import type { Benchmark } from '../bench/benchmark';
import { InputError } from '../errors';
import { readText } from '../formats/files';
import type { Device } from '../gpu/device';
import { benchmarkGroups } from './benchmarks';
import { type DeviceOptions, openDevice } from './device';
import { openFile } from './disk';
import type { Note } from './note';
import { cachePath, packagePath } from './paths';

export interface Rival {
  benchmarks: Benchmark[];
  open(options: DeviceOptions): Promise<Device>;
  /** The file of kernels/ that it replaces, if it is one. */
  replaces?: string;
}

const linesOf = (source: string) =>
  new Set(
    source
      .split('\n')
      .map((line) => line.trim())
      .filter((line) => line.length > 2),
  );

/** The one whose path ends as the file's does, or else the one that has most of its lines. */
function kernelLike(path: string, source: string): string {
  const named = Object.keys(sources).find((name) => `/${path.replaceAll('\\', '/')}`.endsWith(`/${name}.wgsl`));
  const lines = linesOf(source);
  const likeness = (name: string) => {
    const own = linesOf(sources[name]);
    return [...own].filter((line) => lines.has(line)).length / Math.max(own.size, lines.size);
  };
  const [closest] = Object.keys(sources).sort((a, b) => likeness(b) - likeness(a));
  if (named || likeness(closest) >= 0.3) return named ?? closest;
  throw new InputError(
    `${path} is like none of the kernels. Name it as the one that it replaces, such as matmul/tiled.wgsl.`,
  );
}

async function fileRival(path: string, note: Note): Promise<Rival> {
  const source = await readText(await openFile(path));
  const replaces = kernelLike(path, source);
  note(`Old: ${path}, in place of kernels/${replaces}.wgsl.`);
  const open = async (options: DeviceOptions) => {
    const device = await openDevice(options);
    device.pipelines.replaced[replaces] = source;
    return device;
  };
  return { benchmarks: [...benchmarkGroups().values()].flat(), open, replaces };
}

/** Before `node/benchmarks.ts`, the command put the list together itself. */
const entryOf = (folder: string) =>
  `export { openDevice } from './src/node/device';\n${
    existsSync(join(folder, 'src/node/benchmarks.ts'))
      ? `import { benchmarkGroups } from './src/node/benchmarks';
export const benchmarks = [...benchmarkGroups().values()].flat();`
      : `import { KERNEL_BENCHMARKS } from './src/bench/kernels';
import { modelBenchmarks } from './src/bench/models';
import { diskStore } from './src/node/disk';
export const benchmarks = [...KERNEL_BENCHMARKS, ...modelBenchmarks((family) => diskStore(${JSON.stringify(join(folder, 'weights/reference/'))} + family))];`
  }`;

const run = promisify(execFile);

async function revisionRival(revision: string, note: Note): Promise<Rival> {
  const git = (...args: string[]) => run('git', ['--git-dir', packagePath('.git'), ...args]);
  const found = await git('rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`).catch(() => {
    throw new InputError(
      `--against takes a .wgsl file or, in a checkout of versus, a git revision. "${revision}" is neither.`,
    );
  });
  const commit = found.stdout.trim();
  const folder = cachePath('revisions', commit);
  const [built, packages] = [join(folder, 'dist', 'rival.js'), join(folder, 'node_modules')];
  const imported = (path: string) => import(pathToFileURL(path).href);
  note(`Old: commit ${commit.slice(0, 7)}, built in ${folder}.`);
  if (!existsSync(built) || !existsSync(packages)) {
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true });
    await git('archive', '--output', join(folder, 'source.tar'), commit);
    await run('tar', ['-xf', 'source.tar'], { cwd: folder });
    await rm(join(folder, 'source.tar'));
    // Both sides run on one Dawn.
    await symlink(packagePath('node_modules'), packages, 'junction');
    await writeFile(join(folder, 'rival.ts'), entryOf(folder));
    const { bundle } = await imported(join(folder, 'build.mjs'));
    await bundle({ rival: 'rival.ts', trial: 'src/node/trial-process.ts', cli: 'src/cli/main.ts' }, 'dist');
  }
  const { benchmarks, openDevice: open } = await imported(built);
  return { benchmarks, open };
}

export const openRival = (against: string, note: Note): Promise<Rival> =>
  /\.wgsl$/i.test(against) ? fileRival(against, note) : revisionRival(against, note);
