// Files and folders on disk, behind the library's interfaces.

import { appendFile, mkdir, open, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { check, checkOptions, FUNCTION, TEXT } from '../arguments';
import { InputError, RunError } from '../errors';
import { type ByteSource, type Content, MAX_TEXT_BYTES, type Reading, type Store, sourceOf } from '../formats/files';
import type { ByteStream } from '../formats/pages';
import { cachePath } from './paths';
import { removeAbandoned, temporaryPath } from './temporary';

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** The ending of a file that is still being written. */
export const PARTIAL = '.partial';

async function readRange(path: string, offset: number, length: number): Promise<Uint8Array> {
  const bytes = Buffer.allocUnsafeSlow(length);
  const file = await open(path);
  try {
    for (let done = 0; done < length;) {
      const { bytesRead } = await file.read(bytes, done, Math.min(length - done, 2 ** 30), offset + done);
      if (!bytesRead) throw new InputError(`${path} changed while it was being read.`);
      done += bytesRead;
    }
  } finally {
    await file.close();
  }
  return bytes;
}

/** A pipe has no size and can be read only once, so it is read whole, up to just past the limit for text. */
async function drain(name: string, stream: AsyncIterable<Uint8Array>): Promise<ByteSource> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_TEXT_BYTES) break;
  }
  return sourceOf(name, Buffer.concat(chunks));
}

export async function findFile(path: string): Promise<ByteSource | undefined> {
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) throw new InputError(`${path} is a folder. Give a file.`);
    const file = await open(path);
    if (!stats.isFile()) return await drain(path, file.createReadStream());
    await file.close();
    return { name: path, size: stats.size, read: (offset, length) => readRange(path, offset, length) };
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw codeOf(error) ? new InputError(`Cannot read ${path}: ${(error as Error).message}.`) : error;
  }
}

/** `-` is standard input. */
export async function openFile(path: string, reading: Reading = {}): Promise<ByteSource> {
  checkOptions('openFile', reading, { encoding: TEXT, sheet: TEXT, onNote: FUNCTION });
  check('openFile', 'the path', path, TEXT);
  const source = await (path === '-' ? drain('Standard input', process.stdin) : findFile(path));
  if (!source) throw new InputError(`There is no file ${path}.`);
  return { ...source, ...reading };
}

/** Reads a file of any size, or for `-` standard input, a piece at a time. */
export async function streamFile(path: string): Promise<ByteStream> {
  if (path === '-') return { name: 'Standard input', chunks: process.stdin };
  const file = await open(path).catch((error) => {
    throw new InputError(
      codeOf(error) === 'ENOENT' ? `There is no file ${path}.` : `Cannot read ${path}: ${error.message}.`,
    );
  });
  if (!(await file.stat()).isDirectory()) return { name: path, chunks: file.createReadStream() };
  await file.close();
  throw new InputError(`${path} is a folder. Give a file.`);
}

/** Makes the path's folder, and explains why `work` could not write there. */
export async function writing(path: string, work: () => Promise<unknown>): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await work();
  } catch (error) {
    if (codeOf(error) === 'ENOSPC')
      throw new RunError(
        `The disk is full, so ${path} was not written. Free some space; a run continues with --resume.`,
      );
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    const cached = path.startsWith(cachePath()) ? 'VERSUS_CACHE_DIR' : /[/\\]models--/.test(path) && 'HF_HOME';
    const cure = cached ? ` Set ${cached} to a folder that can be written.` : '';
    throw new RunError(`Cannot write ${path}: ${(error as Error).message}.${cure}`);
  }
}

/** `make` creates a temporary file, which then takes the path's place. Readers see the old file or the whole new one. */
export function replaceAtomically(
  path: string,
  make: (temporary: string) => Promise<void>,
  ending = PARTIAL,
): Promise<void> {
  const temporary = temporaryPath(path, ending);
  return writing(path, async () => {
    await removeAbandoned(path);
    try {
      await make(temporary);
      await rename(temporary, path);
    } finally {
      await rm(temporary, { force: true });
    }
  });
}

/** The file is flushed, so this holds after a power cut too. */
export const writeAtomically = (path: string, content: Content, ending?: string): Promise<void> =>
  replaceAtomically(path, (temporary) => writeFile(temporary, content, { flush: true }), ending);

/** The folder is made by the first write. */
export function diskStore(folder: string): Store {
  check('diskStore', 'the folder', folder, TEXT);
  return {
    name: folder,
    origin: () => ({ path: resolve(folder) }),
    open: (file) => findFile(join(folder, file)),
    write: (file, content) => writeAtomically(join(folder, file), content),
    append: (file, text) => writing(join(folder, file), () => appendFile(join(folder, file), text)),
    remove: (file) => rm(join(folder, file), { force: true }),
  };
}
