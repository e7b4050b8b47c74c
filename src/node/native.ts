// The two things that starting Dawn on Linux needs from the C library, and that Node does not offer.

import { closeSync, openSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Koffi from 'koffi';

const koffi = (): typeof Koffi => createRequire(import.meta.url)('koffi');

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
