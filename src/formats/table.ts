// Reads named columns from CSV, TSV, JSON, xlsx or Parquet. The content decides the format.

import { InputError } from '../errors';
import { type Content, contentOf, limited } from './content';
import { delimited } from './delimited';
import { assertReadable, type ByteSource, MAX_TEXT_BYTES } from './files';
import type { Column, Line } from './headers';
import { type ByteStream, type Page, pagesOf, peek } from './pages';
import { jsonArray, jsonLines, parquet } from './records';
import { workbook } from './workbook';

export interface TableRow<Key extends string> {
  /** The file and line, for messages. */
  where: string;
  /** Its number among the table's rows, from 1. Empty rows do not count. */
  row: number;
  /** Empty where the file has nothing. */
  cells: Record<Key, string>;
}

/** A file's format and, if it is text, its first page and all of them. */
export type Opened = Content & { opening?: string; pages?: AsyncIterable<Page> };

/** Text comes in pages of at least `size` characters. */
export async function openTable(given: ByteStream, size: number, most?: number): Promise<Opened> {
  const { kind, stream } = await contentOf(given);
  if (stream.sheet !== undefined && kind !== 'workbook')
    throw new InputError(`${stream.name} is no workbook. Leave out --sheet.`);
  if (kind !== 'text') return { kind, stream };
  const chunks = most ? limited(stream, most, 'a text file. Split it') : stream.chunks;
  const [first, pages] = await peek(pagesOf({ ...stream, chunks }, size));
  return { kind, stream, opening: first?.text, pages };
}

export const isJson = (opening: string): boolean => /^\s*(\[\s*)?\{\s*"/.test(opening);

async function* linesOf({ kind, stream, opening = '', pages }: Opened, columns: Column[]): AsyncGenerator<Line[]> {
  if (!pages) return yield* (kind === 'workbook' ? workbook : parquet)(stream, columns);
  if (!/[^\s,;|"[\]]/.test(opening))
    throw new InputError(`${stream.name} is empty. It needs a header and at least one row.`);
  if (/^\s*\[\s*\{/.test(opening)) return yield await jsonArray(stream, pages, columns);
  const read = /^\s*\{/.test(opening) ? jsonLines(stream, columns) : delimited(stream, opening, columns);
  for await (const { text, last } of pages) yield read(text, last);
}

/** Yields each cell exactly as the file has it. */
export async function* streamTable<Key extends string>(
  opened: Opened,
  columns: Record<Key, Column>,
): AsyncGenerator<TableRow<Key>> {
  const keys = Object.keys(columns);
  let row = 0;
  for await (const lines of linesOf(opened, Object.values(columns))) {
    for (const { where, values } of lines)
      yield {
        where,
        row: ++row,
        cells: Object.fromEntries(keys.map((key, i) => [key, values[i]])) as Record<Key, string>,
      };
  }
}

/** The whole table, with its cells' line breaks plain. Unless `exact`, they are trimmed. */
export async function readTable<Key extends string>(
  source: ByteSource,
  columns: Record<Key, Column>,
  exact = false,
): Promise<TableRow<Key>[]> {
  const { name, size, encoding, sheet, onNote } = assertReadable(source);
  const stream = { name, encoding, sheet, onNote, chunks: [await source.read(0, size)] };
  const rows: TableRow<Key>[] = [];
  for await (const row of streamTable(await openTable(stream, Number.POSITIVE_INFINITY, MAX_TEXT_BYTES), columns))
    rows.push(row);
  if (!rows.length) throw new InputError(`${name} has a header but no rows.`);
  for (const { cells } of rows)
    for (const key in cells) cells[key] = (exact ? cells[key] : cells[key].trim()).replaceAll('\r\n', '\n');
  return rows;
}
