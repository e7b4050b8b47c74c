// Caches what has been found out about an adapter. A finding holds for one adapter, driver, Dawn and kernel source.

import { join } from 'node:path';
import sources from 'versus:kernels';
import type { z } from 'zod';
import { dependencies } from '../../package.json';
import { InputError } from '../errors';
import { formatJson, readJson, sha256 } from '../formats/files';
import { KernelChoice } from '../gpu/choice';
import type { Device } from '../gpu/device';
import { diskStore } from './disk';
import { cachePath } from './paths';

export function findingAbout<Schema extends z.ZodType>(
  adapter: string,
  driver: string,
  schema: Schema,
  folder: string,
) {
  const cache = diskStore(folder);
  const file = async () => `${await sha256(JSON.stringify([adapter, driver, dependencies.webgpu, sources]))}.json`;
  return {
    path: async () => join(folder, await file()),
    /** A damaged file counts as none. */
    async read(): Promise<z.output<Schema> | undefined> {
      try {
        const source = await cache.open(await file());
        return source && (await readJson(source, schema));
      } catch (error) {
        if (error instanceof InputError) return undefined;
        throw error;
      }
    },
    write: async (value: z.output<Schema>) => cache.write(await file(), formatJson(value)),
    forget: async () => cache.remove(await file()),
  };
}

/** The toggles count as part of the driver, since they decide whether there are tensor cores. */
export const tuningOf = ({ name, driver, toggles }: Device) =>
  findingAbout(name, `${driver} ${toggles}`, KernelChoice, cachePath('tuning'));
