// Starts Dawn, finds adapters, and sees to it that there is one.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { InputError, RunError } from '../errors';
import type { Wait } from '../gpu/device';
import { configureLavapipe, ensureLavapipe } from './lavapipe';
import { keepDeviceMemoryOffDisk, preload, withoutStderr } from './native';
import type { Note } from './note';

/** Dawn aborts the process if an instance is collected while anything made from it is alive. */
const instances: GPU[] = [];

export const isCpuName = (name: string): boolean => /llvmpipe|swiftshader|basic render/i.test(name);

/** A `-` marks a toggle that is turned off. */
export const togglesFor = (experimental: boolean): string[] => [
  'disable_workgroup_init',
  'disable_robustness',
  ...(experimental ? ['allow_unsafe_apis', 'vulkan_enable_f16_on_nvidia'] : []),
  '-timestamp_quantization',
];

export async function createInstance(adapter: string, toggles: string[]): Promise<GPU> {
  const { create } = await import('webgpu');
  // A repeated key replaces the earlier one, so toggles go in one string.
  const flags = [
    `adapter=${adapter}`,
    `enable-dawn-features=${toggles.filter((toggle) => toggle[0] !== '-')}`,
    `disable-dawn-features=${toggles.filter((toggle) => toggle[0] === '-').map((toggle) => toggle.slice(1))}`,
  ];
  const instance = withoutStderr(() => create(flags));
  instances.push(instance);
  return instance;
}

export async function adapterOf(instance: GPU): Promise<GPUAdapter | null> {
  const adapter = await withoutStderr(() => instance.requestAdapter({ powerPreference: 'high-performance' }));
  keepDeviceMemoryOffDisk();
  return adapter;
}

export async function requestAdapter(name: string, experimental = false): Promise<GPUAdapter> {
  const adapter = await adapterOf(await createInstance(name, togglesFor(experimental)));
  if (!adapter) throw new RunError(`The adapter ${name} is not available.`);
  return adapter;
}

/** The binding has no call for this, but lists the adapters, fastest first, when asked for one that does not exist. */
async function adapterNames(): Promise<string[]> {
  const message = await requestAdapter('(none)').then(String, (error) => String(error.message));
  return [...message.matchAll(/backend: '(.+?)', name: '(.+)'/g)]
    .filter(([, backend]) => backend !== 'null')
    .map(([, , name]) => name);
}

const GPU_VENDORS: Record<string, string> = { '0x10de': 'NVIDIA', '0x1002': 'AMD', '0x8086': 'Intel' };

/** The maker of a GPU that Linux offers this process, whether or not Vulkan can use it. */
export function hardwareVendor(root = ''): string | undefined {
  const entries = (path: string) => (existsSync(root + path) ? readdirSync(root + path) : []);
  if (entries('/dev').some((entry) => /^nvidia\d+$/.test(entry))) return 'NVIDIA';
  const files = entries('/dev/dri').map((node) => `${root}/sys/class/drm/${node}/device/vendor`);
  return files
    .filter((file) => file.includes('renderD') && existsSync(file))
    .map((file) => GPU_VENDORS[readFileSync(file, 'utf8').trim()])
    .find(Boolean);
}

function unusableGpu(vendor: string): RunError {
  const container =
    vendor === 'NVIDIA'
      ? ' In a container, also set NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics and install libegl1.'
      : '';
  return new RunError(
    `This machine has an ${vendor} GPU, but Dawn finds no Vulkan driver for it. Install the driver and libvulkan1.${container} To run on the CPU instead, pass --device cpu.`,
  );
}

/** The adapters' names, best first. On Linux, lavapipe is added if a CPU driver is wanted or is all that there can be. */
export async function findAdapters(wantsCpu: boolean, note: Note): Promise<string[]> {
  if (process.platform !== 'linux') return adapterNames();
  configureLavapipe();
  const hasLoader = preload('libvulkan.so.1');
  const names = hasLoader ? await adapterNames() : [];
  const vendor = wantsCpu || names.some((name) => !isCpuName(name)) ? undefined : hardwareVendor();
  if (vendor) throw unusableGpu(vendor);
  if (wantsCpu ? names.some(isCpuName) : names.length) return names;

  const { loader, manifest } = await ensureLavapipe(note);
  if (!hasLoader) preload(loader);
  const { env } = process;
  // The driver that the user named may only have lacked a loader.
  const named = env.VK_DRIVER_FILES || env.VK_ICD_FILENAMES ? await adapterNames() : [];
  if (named.some(isCpuName)) return named;
  env.VK_DRIVER_FILES = manifest;
  return adapterNames();
}

/** `wanted` is `cpu`, a number from `versus devices`, or part of a name. */
export function pickAdapter(names: string[], wanted?: string): string {
  if (!names.length) throw new RunError('No WebGPU adapter was found. Install or update the graphics driver.');
  if (!wanted) return names.find((name) => !isCpuName(name)) ?? names[0];
  const matches = (name: string) =>
    wanted === 'cpu' ? isCpuName(name) : name.toLowerCase().includes(wanted.toLowerCase());
  const index = /^\d\d?$/.test(wanted) ? Number(wanted) : names.findIndex(matches);
  if (!names[index])
    throw new InputError(
      `No adapter matches "${wanted}". There are: ${names.map((name, i) => `${i} (${name})`).join(', ')}.`,
    );
  if (names.indexOf(names[index]) !== index) {
    throw new InputError(
      `Adapters ${names.indexOf(names[index])} and ${index} have one name, and Dawn selects by name. Expose only the wanted card to this process.`,
    );
  }
  return names[index];
}

const LONGEST_REST_MS = 20;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** The binding polls for results without pause, which takes a whole core away from a CPU driver. */
export const restingWait: Wait = async (pending) => {
  let settled = false;
  const settle = () => {
    settled = true;
  };
  pending.then(settle, settle);
  const start = performance.now();
  for (let rest = 0.05; ; rest = Math.min(1.2 * rest, 1)) {
    await new Promise(setImmediate);
    if (settled) return pending;
    // A poll each millisecond still takes a twentieth of a core, so a long wait rests for a small share of its length.
    Atomics.wait(sleeper, 0, 0, Math.max(rest, Math.min((performance.now() - start) / 200, LONGEST_REST_MS)));
  }
};
