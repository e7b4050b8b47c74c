// Installs something large into the cache, whole or not at all.

import { existsSync } from 'node:fs';
import { mkdir, readlink, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { writing } from './disk';
import { removeAbandoned, temporaryPath } from './temporary';

/**
 * Returns `link` once it leads to a complete install. Some, such as a conda prefix, cannot be moved. So `fill` is given a
 * path of its own to create, and the link is made last.
 */
export async function installOnce(link: string, fill: (path: string) => Promise<void>): Promise<string> {
  if (existsSync(link)) return link;
  const home = temporaryPath(link);
  await writing(link, () => mkdir(home));
  try {
    // Another process may have finished by now, or what the link led to may have been deleted.
    const finished = (await readlink(link).catch(() => '')).split('/')[0];
    await removeAbandoned(link, finished);
    if (!existsSync(link)) await rm(link, { force: true });
    await fill(join(home, 'env'));
    await symlink(join(basename(home), 'env'), link);
  } catch (error) {
    await rm(home, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return link;
}
