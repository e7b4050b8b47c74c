// Names for what is still being written. Each says which process it belongs to, so that what a killed one left can be removed.

import { createHash, randomUUID } from 'node:crypto';
import { lstat, readdir, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';

const HOST = createHash('sha256').update(hostname()).digest('hex').slice(0, 8);
const TAG = /\.([0-9a-f]{8})-(\d+)-[0-9a-f]{8}(?:\.\w+)?$/;

/** A process on another host cannot be asked, so its files go once they have been left alone for this long. */
const ABANDONED_MS = 3600_000;

export const temporaryPath = (path: string, ending = ''): string =>
  `${path}.${HOST}-${process.pid}-${randomUUID().slice(0, 8)}${ending}`;

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Removes the temporary forms of `path` that nobody is writing, but for the one named `kept`. It never fails. */
export async function removeAbandoned(path: string, kept?: string): Promise<void> {
  const folder = dirname(path);
  for (const name of await readdir(folder).catch(() => [])) {
    const [, host, pid] = (name.startsWith(`${basename(path)}.`) && name !== kept && TAG.exec(name)) || [];
    if (!host) continue;
    const remove = async () => {
      const idle = Date.now() - (await lstat(join(folder, name))).mtimeMs;
      if (host === HOST ? !isAlive(Number(pid)) : idle > ABANDONED_MS)
        await rm(join(folder, name), { recursive: true });
    };
    await remove().catch(() => {});
  }
}
