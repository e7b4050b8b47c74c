import { InputError } from '../errors';
import type { ByteSource } from './files';

export interface ZipEntry {
  size: number;
  read(): Promise<Uint8Array>;
}

/** An archive's files, by path. Each is read from the source only when asked for. */
export async function readZip(source: ByteSource): Promise<Map<string, ZipEntry>> {
  const { Reader, Uint8ArrayWriter, ZipReader } = await import('@zip.js/zip.js');
  const reader = Object.assign(new Reader(source), {
    size: source.size,
    readUint8Array: async (offset: number, length: number) =>
      new Uint8Array(await source.read(offset, Math.max(0, Math.min(length, source.size - offset)))),
  });
  const damaged = (error: Error) =>
    Promise.reject(
      new InputError(`${source.name} is truncated or damaged: ${error.message}. Replace it with a whole copy.`),
    );
  const entries = await new ZipReader(reader, { useWebWorkers: false }).getEntries().catch(damaged);
  return new Map(
    entries.flatMap((entry) =>
      entry.directory
        ? []
        : [
            [
              entry.filename,
              { size: entry.uncompressedSize, read: () => entry.getData(new Uint8ArrayWriter()).catch(damaged) },
            ],
          ],
    ),
  );
}
