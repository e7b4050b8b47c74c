// Mesa's CPU driver for Vulkan: installing conda-forge's build without root, and setting it up for this processor.

import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { RunError } from '../errors';
import { installOnce } from './install';
import type { Note } from './note';
import { cachePath } from './paths';

const PACKAGES = ['mesa-lavapipe>=26.2', 'libvulkan-loader'];
const INSTALLERS = ['micromamba', 'mamba', 'conda'];

const HOW_TO_GET_A_DRIVER =
  'For a GPU, install its Vulkan driver and libvulkan1. To run on the CPU, put micromamba, mamba or conda on PATH ' +
  '(see https://mamba.readthedocs.io), and versus will install lavapipe by itself. Older lavapipe builds, such as ' +
  "Debian 12's, do not work.";

/** Must run before any Vulkan driver loads. */
export function configureLavapipe(): void {
  const { env } = process;
  env.LP_NATIVE_VECTOR_WIDTH ||= /\bavx512f\b/.test(readFileSync('/proc/cpuinfo', 'utf8')) ? '512' : '';
  if (!env.LP_NATIVE_VECTOR_WIDTH) delete env.LP_NATIVE_VECTOR_WIDTH;
  // Mesa's cache ignores the vector width, and code cached at one width crashes at another.
  const cache = env.MESA_SHADER_CACHE_DIR?.replace(/\/width-\w+$/, '') || cachePath('shaders');
  env.MESA_SHADER_CACHE_DIR = join(cache, `width-${env.LP_NATIVE_VECTOR_WIDTH ?? 'default'}`);
  // Mesa makes only the last part of that path. Without it, kernels are just compiled afresh.
  try {
    mkdirSync(env.MESA_SHADER_CACHE_DIR, { recursive: true });
  } catch {}
}

async function runInstaller(prefix: string, note: Note): Promise<void> {
  const options = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  for (const installer of INSTALLERS) {
    const running = promisify(execFile)(installer, [...options, ...PACKAGES], { maxBuffer: 64 << 20 });
    if (running.child.pid)
      note(`No usable Vulkan driver. Installing lavapipe, a CPU driver, into ${cachePath()} with ${installer}.`);
    try {
      await running;
      return;
    } catch (error) {
      const { code, stderr } = error as { code?: unknown; stderr?: string };
      if (code !== 'ENOENT')
        throw new RunError(`${installer} could not install lavapipe: ${stderr?.trim().slice(-600)}`);
    }
  }
  throw new RunError(`No WebGPU adapter was found. ${HOW_TO_GET_A_DRIVER}`);
}

/** Installs lavapipe unless it is in the cache. Returns the Vulkan loader and the driver's manifest. */
export async function ensureLavapipe(note: Note): Promise<{ loader: string; manifest: string }> {
  const link = await installOnce(cachePath('lavapipe'), (prefix) => runInstaller(prefix, note));
  const manifests = join(link, 'share', 'vulkan', 'icd.d');
  return { loader: join(link, 'lib', 'libvulkan.so.1'), manifest: join(manifests, readdirSync(manifests)[0]) };
}
