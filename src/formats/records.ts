// Tables whose rows are objects: JSON Lines, a JSON array, and Parquet.

import { InputError } from '../errors';
import { wholeOf } from './content';
import { Fields, MAX_TEXT_BYTES, parseJson, validate } from './files';
import { type BlockReader, type Column, checkHeaders, type Line, locate } from './headers';
import type { ByteStream, Page } from './pages';

type Located = { where: string; record: Record<string, unknown> };

function cellOf(value: unknown, key: string, where: string): string {
  if (value instanceof Date) return value.toISOString();
  // MongoDB exports an id so.
  if (typeof Object(value).$oid === 'string') return Object(value).$oid;
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)
    throw new InputError(`${where}: ${key} is a number too long to read exactly. Store it as text.`);
  if (value && typeof value === 'object')
    throw new InputError(`${where}: ${key} must be text, not a list or an object.`);
  return String(value ?? '');
}

/** Takes a table's rows in batches. A row may leave out a key that others have, as it would leave a cell empty. */
function recordReader(name: string, columns: Column[]): (rows: Located[]) => Line[] {
  const keysByLayout = new Map<string, string[]>();
  let checked = false;
  return (rows) => {
    if (!checked && rows.length) {
      const everyKey = new Set(rows.flatMap(({ record }) => Object.keys(record)));
      const distinct = [...new Map([...everyKey].map((key) => [key.trim().toLowerCase(), key])).values()];
      checkHeaders(name, distinct, columns, locate(distinct, columns));
      checked = true;
    }
    return rows.map(({ where, record }) => {
      const own = Object.keys(record);
      const keys = keysByLayout.get(`${own}`) ?? locate(own, columns).map((index) => own[index]);
      if (keysByLayout.size < 100) keysByLayout.set(`${own}`, keys);
      return { where, values: keys.map((key) => (key ? cellOf(record[key], key, where) : '')) };
    });
  };
}

/** Python writes a missing number as NaN, which is no JSON. */
const withoutNaN = (text: string) =>
  /NaN|Infinity/.test(text)
    ? text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)/g, (token, bare) => (bare ? 'null' : token))
    : text;

/** Keeps each number as it is written. As a double, a long id would lose its last digits. */
const parseAsWritten = (text: string) =>
  JSON.parse(text, (_, value, context?: { source?: string }) => (typeof value === 'number' ? context?.source : value));

export function jsonLines({ name }: ByteStream, columns: Column[]): BlockReader {
  const read = recordReader(name, columns);
  let first = 1;
  return (text) => {
    const all = text.split('\n').map((line) => withoutNaN(line.trim()));
    const rows = all.flatMap((line, index) => {
      if (!line) return [];
      const where = `${name}, line ${first + index}`;
      const record = parseJson(line, Fields, where);
      const hasNumber = Object.values(record).some((value) => typeof value === 'number');
      return { where, record: hasNumber ? (parseAsWritten(line) as typeof record) : record };
    });
    first += all.length - 1;
    return read(rows);
  };
}

export async function jsonArray({ name }: ByteStream, pages: AsyncIterable<Page>, columns: Column[]): Promise<Line[]> {
  let text = '';
  for await (const page of pages) {
    text += page.text;
    if (text.length > MAX_TEXT_BYTES)
      throw new InputError(
        `${name} is over the limit of ${MAX_TEXT_BYTES >> 20} MiB for a JSON array. Save it as JSON Lines.`,
      );
  }
  let items: unknown[];
  try {
    items = parseAsWritten(withoutNaN(text)) as unknown[];
  } catch (error) {
    throw new InputError(`${name} is not valid JSON (${(error as Error).message}).`);
  }
  const rows = items.map((item, index) => {
    const where = `${name}, item ${index + 1}`;
    return { where, record: validate(Fields, item, where) };
  });
  return recordReader(name, columns)(rows);
}

const MAX_PARQUET_BYTES = 2 ** 30;

/** A row group at a time, and only the wanted columns. */
export async function* parquet(stream: ByteStream, columns: Column[]): AsyncGenerator<Line[]> {
  const { name } = stream;
  const file = await wholeOf(stream, MAX_PARQUET_BYTES, 'a Parquet file. Split it');
  const [{ parquetMetadataAsync, parquetReadObjects, parquetSchema }, { compressors }] = await Promise.all([
    import('hyparquet'),
    import('hyparquet-compressors'),
  ]);
  const damaged = (error: Error) =>
    Promise.reject(new InputError(`${name} is a Parquet file that cannot be read: ${error.message}.`));
  const metadata = await parquetMetadataAsync(file).catch(damaged);
  const headers = parquetSchema(metadata).children.map(({ element }) => element.name);
  const indices = locate(headers, columns);
  checkHeaders(name, headers, columns, indices);
  const options = { file, metadata, compressors, columns: indices.flatMap((index) => headers[index] ?? []) };
  const read = recordReader(name, columns);
  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const rowEnd = rowStart + Number(group.num_rows);
    const records = await parquetReadObjects({ ...options, rowStart, rowEnd }).catch(damaged);
    yield read(records.map((record, i) => ({ where: `${name}, row ${rowStart + i + 1}`, record })));
    rowStart = rowEnd;
  }
}
