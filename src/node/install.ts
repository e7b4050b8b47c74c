// Installs something large into the cache, whole or not at all.

import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readlink, rm, stat, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../errors';

/** An install that has not ended after this long was interrupted. */
const ABANDONED_MS = 3600_000;

/** Turns a refusal to write into the cache into a message with the cure. */
export function explainUnwritable(error: NodeJS.ErrnoException): never {
  if (!['EROFS', 'EACCES', 'EPERM', 'ENOTDIR'].includes(String(error.code))) throw error;
  throw new InputError(`${error.path} cannot be written (${error.code}). Set VERSUS_CACHE_DIR to a folder that can.`);
}

async function removeAbandoned(link: string): Promise<void> {
  const current = (await readlink(link).catch(() => '')).split('/')[0];
  for (const name of await readdir(dirname(link))) {
    if (!name.startsWith(`${basename(link)}-`) || name === current) continue;
    const path = join(dirname(link), name);
    if (Date.now() - (await stat(path)).mtimeMs > ABANDONED_MS) await rm(path, { recursive: true, force: true });
  }
}

/**
 * Returns `link` once it leads to a complete install. Some, such as a conda prefix, cannot be moved. So `fill` is given a
 * path of its own to create, and the link is made last.
 */
export async function installOnce(link: string, fill: (path: string) => Promise<void>): Promise<string> {
  if (!existsSync(link)) {
    const home = `${link}-${randomUUID().slice(0, 8)}`;
    await mkdir(home, { recursive: true }).catch(explainUnwritable);
    try {
      // What it led to may have been deleted.
      await rm(link, { force: true });
      await fill(join(home, 'env'));
      await symlink(join(basename(home), 'env'), link);
    } catch (error) {
      await rm(home, { recursive: true, force: true });
      // Another process may have finished first.
      if (!existsSync(link)) throw error;
    }
  }
  // A cache that is shared or read-only is still good to use.
  await removeAbandoned(link).catch(() => {});
  return link;
}
