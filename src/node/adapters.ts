// Finds adapters, sees to it that there is one, and picks the one that the user means.

import { InputError, RunError } from '../errors';
import { isCpuName } from '../gpu/adapter';
import { hardwareVendor, pciIds } from './cards';
import { adapterNames, loadDawn } from './dawn';
import { configureLavapipe, ensureLavapipe } from './lavapipe';
import { preload } from './native';
import type { Note } from './note';

export function unusableGpu(vendor: string): RunError {
  const container =
    vendor === 'NVIDIA'
      ? ' In a container, also set NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics and install libegl1.'
      : '';
  const problem =
    vendor === 'WSL2'
      ? "WSL2 offers a GPU, as /dev/dxg, but Dawn finds no Vulkan driver for it. Run versus on Windows itself, or install Mesa's dzn driver and libvulkan1."
      : `This machine has an ${vendor} GPU, but Dawn finds no Vulkan driver for it. Install the driver and libvulkan1.${container}`;
  return new RunError(`${problem} To run on the CPU instead, pass --device cpu.`);
}

/** The adapters' names, best first. On Linux, lavapipe is added if a CPU driver is wanted or is all that there can be. */
export async function findAdapters(wantsCpu: boolean, note: Note): Promise<string[]> {
  // A library that cannot load would look like a machine with no driver.
  await loadDawn();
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
  // A GPU that was found must stay visible, to a later call and to child processes.
  const others = names.length && env.VK_DRIVER_FILES;
  if (names.length && !others) env.VK_ADD_DRIVER_FILES = manifest;
  else env.VK_DRIVER_FILES = others ? `${others}:${manifest}` : manifest;
  return adapterNames();
}

/** `wanted` is `cpu`, a number from `versus devices`, or part of a name. */
export function pickAdapter(names: string[], wanted?: string): string {
  if (!names.length) throw new RunError('No WebGPU adapter was found. Install or update the graphics driver.');
  if (!wanted) return names.find((name) => !isCpuName(name)) ?? names[0];
  const part = wanted.toLowerCase();
  const lower = names.map((name) => name.toLowerCase());
  // "RTX 3060" means that card rather than an "RTX 3060 Ti", if there are both.
  const closest = lower.findIndex((name) => name.replace(/ \(.*/, '').endsWith(part) || name === part);
  const named =
    part === 'cpu'
      ? names.findIndex(isCpuName)
      : closest >= 0
        ? closest
        : lower.findIndex((name) => name.includes(part));
  const index = /^\d\d?$/.test(wanted) ? Number(wanted) : named;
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

/**
 * Dawn opens the first adapter whose name contains the one that it is given. If that is another card, the Vulkan loader and
 * Mesa's layer are told to list each model of card first in turn, until it is the right one.
 */
export async function bringForward(name: string, names: string[], ids = pciIds, list = adapterNames): Promise<void> {
  const opened = (order: string[]) => order.find((other) => other.includes(name));
  if (opened(names) === name) return;
  for (const id of ids()) {
    Object.assign(process.env, { VK_LOADER_DEVICE_SELECT: id, MESA_VK_DEVICE_SELECT: id.replaceAll('0x', '') });
    if (opened(await list()) === name) return;
  }
  throw new InputError(
    `Dawn selects by part of a name, and would open ${opened(names)} in place of ${name}. Make the wanted card the system's first, or expose only it to this process.`,
  );
}
