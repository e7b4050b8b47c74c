// Reads named columns from CSV, TSV, JSON Lines or xlsx. The content decides the format.

import Papa from 'papaparse';
import { InputError } from '../errors';
import { type Block, type ByteStream, blocksOf, peek } from './blocks';
import { delimited } from './delimited';
import { assertReadable, type ByteSource } from './files';
import type { BlockReader, Column } from './headers';
import { jsonLines } from './json-lines';

export interface TableRow<Key extends string> {
  /** The file and line, for messages. */
  where: string;
  /** Empty where the file has nothing. */
  cells: Record<Key, string>;
}

/** A workbook is compressed, and is read whole. */
const MAX_WORKBOOK_BYTES = 64 << 20;

const isWorkbook = (bytes: Uint8Array = new Uint8Array()): boolean =>
  [0x50, 0x4b, 3, 4].every((byte, i) => bytes[i] === byte);

/** The first sheet, as TSV. */
async function* sheetOf({ name, chunks }: ByteStream): AsyncGenerator<Block> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += parts[parts.push(chunk) - 1].length;
    if (size > MAX_WORKBOOK_BYTES)
      throw new InputError(
        `${name} is over the limit of ${MAX_WORKBOOK_BYTES >> 20} MiB for a workbook. Save it as CSV.`,
      );
  }
  const { readSheet } = await import('read-excel-file/universal');
  const rows = await readSheet(new Blob(parts as BlobPart[]), { trim: false }).catch((error) => {
    throw new InputError(`${name} is not an xlsx workbook that can be read (${error.message}). Save it as CSV.`);
  });
  yield { text: Papa.unparse(rows, { delimiter: '\t', newline: '\n' }), last: true };
}

/** A file's text in blocks of at least `size` characters. A workbook's is that of its first sheet. */
export async function textOf(
  { name, chunks }: ByteStream,
  size: number,
): Promise<{ blocks: AsyncGenerator<Block>; workbook: boolean }> {
  const [first, all] = await peek(chunks);
  const workbook = isWorkbook(first);
  return { blocks: workbook ? sheetOf({ name, chunks: all }) : blocksOf({ name, chunks: all }, size), workbook };
}

/** Yields each cell exactly as the file has it. */
export async function* streamTable<Key extends string>(
  name: string,
  blocks: AsyncIterable<Block>,
  columns: Record<Key, Column>,
): AsyncGenerator<TableRow<Key>[]> {
  const keys = Object.keys(columns);
  let read: BlockReader | undefined;
  for await (const { text, last } of blocks) {
    if (!read && !/[^\s,;|"]/.test(text))
      throw new InputError(`${name} is empty. It needs a header and at least one row.`);
    read ??= /^\s*\{/.test(text)
      ? jsonLines(name, Object.values(columns))
      : delimited(name, text, Object.values(columns));
    yield read(text, last).map(({ number, values }) => ({
      where: `${name}, line ${number}`,
      cells: Object.fromEntries(keys.map((key, i) => [key, values[i]])) as Record<Key, string>,
    }));
  }
}

/** The whole table, with its cells trimmed and their line breaks plain. */
export async function readTable<Key extends string>(
  source: ByteSource,
  columns: Record<Key, Column>,
): Promise<TableRow<Key>[]> {
  const { name, size } = assertReadable(source);
  const { blocks } = await textOf({ name, chunks: [await source.read(0, size)] }, Number.POSITIVE_INFINITY);
  const { value: rows } = await streamTable(name, blocks, columns).next();
  if (!rows.length) throw new InputError(`${name} has a header but no rows.`);
  for (const { cells } of rows) for (const key in cells) cells[key] = cells[key].replaceAll('\r\n', '\n').trim();
  return rows;
}
