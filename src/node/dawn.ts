// Loads Dawn, and asks it for adapters.

import '../ops/variants';
import './live-kernels';
import { RunError } from '../errors';
import { keepDeviceMemoryOffDisk, quietly } from './native';

/** Dawn aborts the process if an instance is collected while anything made from it is alive. */
const instances: GPU[] = [];

/** A `-` marks a toggle that is turned off. */
export const togglesFor = (experimental: boolean): string[] => [
  'disable_workgroup_init',
  'disable_robustness',
  ...(experimental ? ['allow_unsafe_apis', 'vulkan_enable_f16_on_nvidia'] : []),
  '-timestamp_quantization',
];

/** What the library in the `webgpu` package was built against. */
const NEEDS: Record<string, string> = {
  linux:
    "glibc 2.34 and GCC 12's libstdc++ (GLIBCXX_3.4.30), as in Ubuntu 22.04, Debian 12 and RHEL 10. On RHEL 8 or 9, " +
    'Ubuntu 20.04 or Alpine, run versus in a container such as node:26-bookworm',
  darwin: 'macOS 15 or later, and is built for macOS 26. Upgrade macOS',
  win32:
    'the Visual C++ runtime. Install the latest Visual C++ Redistributable (winget install Microsoft.VCRedist.2015+.x64)',
};

export function loadFailure(
  error: unknown,
  platform: string = process.platform,
  arch: string = process.arch,
): RunError {
  const { code, message } = error as NodeJS.ErrnoException;
  const cause = `Dawn's library could not be loaded (${message.trim().split('\n')[0]}).`;
  if (!NEEDS[platform] || !['x64', 'arm64'].includes(arch))
    return new RunError(`${cause} It is built only for Linux, macOS and Windows, on x86-64 and ARM64.`);
  if (code !== 'ERR_DLOPEN_FAILED') return new RunError(`${cause} Install the packages again, with npm install.`);
  return new RunError(`${cause} It needs ${NEEDS[platform].replace('.x64', `.${arch}`)}.`);
}

export const loadDawn = () => import('webgpu').catch((error) => Promise.reject(loadFailure(error)));

export async function createInstance(adapter: string, toggles: string[]): Promise<GPU> {
  const { create } = await loadDawn();
  // A repeated key replaces the earlier one, so toggles go in one string.
  const flags = [
    `adapter=${adapter}`,
    `enable-dawn-features=${toggles.filter((toggle) => toggle[0] !== '-')}`,
    `disable-dawn-features=${toggles.filter((toggle) => toggle[0] === '-').map((toggle) => toggle.slice(1))}`,
  ];
  const instance = quietly(() => create(flags));
  instances.push(instance);
  return instance;
}

export async function adapterOf(instance: GPU): Promise<GPUAdapter | null> {
  const adapter = await quietly(() => instance.requestAdapter({ powerPreference: 'high-performance' }));
  keepDeviceMemoryOffDisk();
  return adapter;
}

export async function requestAdapter(name: string, experimental = false): Promise<GPUAdapter> {
  const adapter = await adapterOf(await createInstance(name, togglesFor(experimental)));
  if (!adapter) throw new RunError(`The adapter ${name} is not available.`);
  return adapter;
}

/** The binding has no call for this, but lists the adapters, fastest first, when asked for one that does not exist. */
export async function adapterNames(): Promise<string[]> {
  const message = await requestAdapter('(none)').then(String, (error) => String(error.message));
  return [...message.matchAll(/backend: '(.+?)', name: '(.+)'/g)]
    .filter(([, backend]) => backend !== 'null')
    .map(([, , name]) => name);
}
