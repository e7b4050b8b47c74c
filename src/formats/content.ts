// Tells what a user's file holds, by its first bytes.

import { InputError } from '../errors';
import type { ByteStream } from './pages';

export type Content = { kind: 'text' | 'workbook' | 'parquet'; stream: ByteStream };

/** Each pattern matches the first bytes, read as Latin-1. */
const UNREAD: [RegExp, string][] = [
  [/^\xd0\xcf.\xe0\xa1\xb1/, 'an .xls workbook, or one with a password. Save it as .xlsx with none, or as CSV'],
  [/^PK.{28}mimetypeapplication\/vnd\.oasis/s, 'an OpenDocument file. Save it as .xlsx or CSV'],
  [/^BZh\d1AY/, 'compressed with bzip2. Unpack it'],
  [/^\xfd7zXZ/, 'compressed with xz. Unpack it'],
  [/^\x28\xb5\x2f\xfd/, 'compressed with zstd. Unpack it'],
  [/^(7z\xbc\xaf|Rar!.{1,3}\0|.{257}ustar[\0 ])/s, 'an archive. Unpack it'],
  [/^%PDF-/, 'a PDF. Save its text'],
  [/^\{\\rtf/, 'RTF. Save it as plain text'],
  [/^SQLite format 3\0/, 'an SQLite database. Export a table as CSV'],
  [/^ARROW1\0/, 'an Arrow or Feather file. Save it as Parquet'],
];
const OPENING_BYTES = 264;

async function* gunzipped(name: string, chunks: AsyncGenerator<Uint8Array>): AsyncGenerator<Uint8Array> {
  const source = new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
  try {
    yield* source.pipeThrough(new DecompressionStream('gzip')) as unknown as AsyncIterable<Uint8Array>;
  } catch (error) {
    throw new InputError(`${name} is truncated or damaged: ${(error as Error).message}. Replace it with a whole copy.`);
  }
}

/** What is compressed with gzip is unpacked on the way. */
export async function contentOf(given: ByteStream, unpacked = false): Promise<Content> {
  const { name } = given;
  const rest = (async function* () {
    yield* given.chunks;
  })();
  const first: Uint8Array[] = [];
  let opening = '';
  // A pipe may be slow to give more than a line.
  while (opening.length < OPENING_BYTES && !/^[^\0]*\n$/.test(opening)) {
    const { done, value } = await rest.next();
    if (done) break;
    first.push(value);
    opening += String.fromCharCode(...value.subarray(0, OPENING_BYTES));
  }
  const chunks = (async function* () {
    yield* first;
    yield* rest;
  })();
  if (!unpacked && opening.startsWith('\x1f\x8b'))
    return contentOf({ ...given, chunks: gunzipped(name, chunks) }, true);
  const unread = UNREAD.find(([pattern]) => pattern.test(opening));
  if (unread) throw new InputError(`${name} is ${unread[1]}.`);
  const kind = opening.startsWith('PK\x03\x04') ? 'workbook' : opening.startsWith('PAR1\x15') ? 'parquet' : 'text';
  return { kind, stream: { ...given, chunks } };
}

/** Passes the chunks on, up to a limit. `what` completes "the limit for". */
export async function* limited({ name, chunks }: ByteStream, most: number, what: string): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > most) throw new InputError(`${name} is over the limit of ${most >> 20} MiB for ${what}.`);
    yield chunk;
  }
}

/** For a format that cannot be read in order. */
export async function wholeOf(stream: ByteStream, most: number, what: string): Promise<ArrayBuffer> {
  const parts: Uint8Array[] = [];
  for await (const chunk of limited(stream, most, what)) parts.push(chunk);
  return new Blob(parts as BlobPart[]).arrayBuffer();
}
