// What starting Dawn on Linux needs from the C library, and that Node does not offer.

import { closeSync, fstatSync, openSync, readdirSync, readlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Koffi from 'koffi';

const koffi = (): typeof Koffi => createRequire(import.meta.url)('koffi');

const [MFD_CLOEXEC, O_CLOEXEC] = [1, 0x80000];

/** A library is unloaded when its handle is collected. */
const loaded: unknown[] = [];

/** Once a shared library is loaded, Dawn finds it by name, wherever it lies. */
export function preload(path: string): boolean {
  try {
    loaded.push(koffi().load(path));
    return true;
  } catch {
    return false;
  }
}

function pathOf(descriptor: string): string {
  try {
    return readlinkSync(`/proc/self/fd/${descriptor}`);
  } catch {
    return '';
  }
}

/**
 * conda-forge's lavapipe maps all device memory from a deleted file in XDG_RUNTIME_DIR or /tmp. Linux then keeps writing
 * every tensor to disk, or runs out of room in a small tmpfs. While that file is still empty, memory can take its place.
 */
export function keepDeviceMemoryOffDisk(): void {
  if (process.platform !== 'linux') return;
  const files = readdirSync('/proc/self/fd').filter((descriptor) =>
    /\/mesa-shared-allocation.*\(deleted\)$/.test(pathOf(descriptor)),
  );
  for (const descriptor of files.map(Number).filter((file) => fstatSync(file).size === 0)) {
    const libc = koffi().load('libc.so.6');
    const memory = libc.func('int memfd_create(const char *, unsigned int)')('device memory', MFD_CLOEXEC);
    if (memory < 0) return;
    libc.func('int dup3(int, int, int)')(memory, descriptor, O_CLOEXEC);
    closeSync(memory);
  }
}

/** Sends what native code prints during `work`, to standard output or error, to a file. */
export function printingTo<Result>(path: string, work: () => Result): Result {
  const libc = koffi().load('libc.so.6');
  const redirect = libc.func('int dup2(int, int)');
  const file = openSync(path, 'w');
  const streams = [1, 2].map((descriptor) => ({ descriptor, saved: libc.func('int dup(int)')(descriptor) }));
  for (const { descriptor } of streams) redirect(file, descriptor);
  try {
    return work();
  } finally {
    libc.func('int fflush(void *)')(null);
    for (const { descriptor, saved } of streams) {
      redirect(saved, descriptor);
      closeSync(saved);
    }
    closeSync(file);
  }
}

/** Dawn prints harmless warnings while it looks for adapters, and has no switch for them. */
export const quietly = <Result>(work: () => Result): Result =>
  process.platform !== 'linux' || process.env.VERSUS_DEBUG ? work() : printingTo('/dev/null', work);
