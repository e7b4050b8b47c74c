import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

export const userCache = (): string => process.env.XDG_CACHE_HOME || join(homedir(), '.cache');

/** A path in the folder where versus keeps drivers, data sets and what it has learned about adapters. */
export const cachePath = (...parts: string[]): string =>
  join(process.env.VERSUS_CACHE_DIR || join(userCache(), 'versus'), ...parts);

/** A path in the installed package. */
export const packagePath = (...parts: string[]): string =>
  join(dirname(createRequire(import.meta.url).resolve('versus-gpu/package.json')), ...parts);
