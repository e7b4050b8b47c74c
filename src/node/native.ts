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

/** Dawn writes harmless warnings straight to file descriptor 2 while it looks for adapters, and has no switch for them. */
export function withoutStderr<Result>(work: () => Result): Result {
  if (process.platform !== 'linux' || process.env.VERSUS_DEBUG) return work();
  const libc = koffi().load('libc.so.6');
  const redirect = libc.func('int dup2(int, int)');
  const [stderr, nowhere] = [libc.func('int dup(int)')(2), openSync('/dev/null', 'w')];
  redirect(nowhere, 2);
  try {
    return work();
  } finally {
    redirect(stderr, 2);
    closeSync(stderr);
    closeSync(nowhere);
  }
}
