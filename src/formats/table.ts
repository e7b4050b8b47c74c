// Reads named columns from CSV, TSV or JSON Lines, as people really save them. The content decides the format.

import Papa from 'papaparse';
import { z } from 'zod';
import { InputError } from '../errors';
import { type ByteSource, parseJson, readText } from './files';

/** The headers that a column may have, best first. Letter case, spaces and punctuation in them do not count. */
export interface Column {
  names: string[];
  optional?: boolean;
}

export interface TableRow<Key extends string> {
  /** The file and line, for messages. */
  where: string;
  /** Trimmed, and empty where the file has nothing. */
  cells: Record<Key, string>;
}

const DELIMITERS = [',', '\t', ';', '|'];
/** How many rows of titles and notes may stand above the header. */
const PREAMBLE_ROWS = 50;

const simplify = (header: string) => header.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** Each column's index among these headers, or -1. */
function locate(headers: string[], columns: Column[]): number[] {
  const simplified = headers.map(simplify);
  return columns.map(
    ({ names }) => names.map((name) => simplified.indexOf(simplify(name))).find((index) => index >= 0) ?? -1,
  );
}

function checkHeaders(where: string, headers: string[], columns: Column[], indices: number[]): void {
  const missing = columns.find(({ optional }, i) => indices[i] < 0 && !optional);
  if (missing) {
    const [wanted, found] = [missing.names, headers.slice(0, 20)].map((names) =>
      names.map((name) => JSON.stringify(name.slice(0, 40))),
    );
    throw new InputError(
      `${where} has no column ${wanted.join(' or ')}. It has ${found.join(', ')}. Rename one, or name it with --set.`,
    );
  }
  const simplified = headers.map(simplify);
  const twice = indices.find((index) => index >= 0 && simplified.lastIndexOf(simplified[index]) !== index);
  if (twice !== undefined)
    throw new InputError(`${where} has two columns named ${JSON.stringify(headers[twice])}. Remove one.`);
}

interface Line {
  number: number;
  values: string[];
}

function jsonLines(name: string, text: string, columns: Column[]): Line[] {
  const Row = z.record(z.string(), z.unknown());
  const lines = text.split('\n').flatMap((line, index) => (line.trim() ? { number: index + 1, line } : []));
  const rows = lines.map(({ number, line }) => parseJson(line, Row, `${name}, line ${number}`));
  // A row may leave out a key that others have, as it would leave a cell empty.
  const everyKey = [...new Set(rows.flatMap((row) => Object.keys(row)))];
  const distinct = [...new Map(everyKey.map((key) => [simplify(key), key])).values()];
  const indices = locate(distinct, columns);
  checkHeaders(name, distinct, columns, indices);
  const wanted = indices.map((index) => (index < 0 ? undefined : simplify(distinct[index])));
  return rows.map((row, i) => {
    const { number } = lines[i];
    const cells = new Map(Object.entries(row).map(([key, value]) => [simplify(key), value]));
    const values = wanted.map((key) => {
      const value = key === undefined ? '' : (cells.get(key) ?? '');
      if (typeof value === 'object')
        throw new InputError(`${name}, line ${number}: ${key} must be text, not a list or an object.`);
      return String(value);
    });
    return { number, values };
  });
}

const isBlank = (cells: string[]) => cells.every((cell) => !cell.trim());

function findHeader(text: string, columns: Column[]) {
  const candidates = DELIMITERS.flatMap((delimiter) =>
    Papa.parse<string[]>(text, { delimiter, preview: PREAMBLE_ROWS }).data.map((headers, row) => {
      const indices = locate(headers, columns);
      const found = columns
        .map(({ optional }, i) => (indices[i] < 0 ? 0 : optional ? 1 : 2))
        .reduce<number>((a, b) => a + b, 0);
      return { delimiter, row, headers, indices, found };
    }),
  );
  return candidates.filter(({ headers }) => !isBlank(headers)).sort((a, b) => b.found - a.found)[0];
}

function delimited(name: string, text: string, columns: Column[]): Line[] {
  const { delimiter, row, headers, indices } = findHeader(text, columns);
  checkHeaders(name, headers, columns, indices);
  let { data, errors } = Papa.parse<string[]>(text, { delimiter });
  // Many programs write TSV with no quoting at all, so that a quote is just part of a sentence.
  if (errors.length && delimiter === '\t')
    ({ data, errors } = Papa.parse<string[]>(text, { delimiter, fastMode: true }));

  const lines: Line[] = [];
  let next = 1;
  for (const [index, cells] of data.entries()) {
    const number = next;
    next += cells.join('').split('\n').length;
    if (index === errors[0]?.row)
      throw new InputError(
        `${name}, line ${number}: a quoted cell is not closed properly. Write a quote inside a cell as "".`,
      );
    if (index <= row || isBlank(cells) || cells.join() === headers.join()) continue;
    if (!isBlank(cells.slice(headers.length))) {
      throw new InputError(
        `${name}, line ${number} has ${cells.length} cells, but the header has ${headers.length}. Put quotes around a cell that contains ${JSON.stringify(delimiter)}.`,
      );
    }
    lines.push({ number, values: indices.map((column) => cells[column] ?? '') });
  }
  return lines;
}

export async function readTable<Key extends string>(
  source: ByteSource,
  columns: Record<Key, Column>,
): Promise<TableRow<Key>[]> {
  const { name } = source;
  // A file that several programs have added to can mix line endings.
  const text = (await readText(source)).replace(/\r\n?/g, '\n');
  if (!/[^\s,;|"]/.test(text)) throw new InputError(`${name} is empty. It needs a header and at least one row.`);
  const lines = (/^\s*\{/.test(text) ? jsonLines : delimited)(name, text, Object.values(columns));
  if (!lines.length) throw new InputError(`${name} has a header but no rows.`);
  return lines.map(({ number, values }) => ({
    where: `${name}, line ${number}`,
    cells: Object.fromEntries(Object.keys(columns).map((key, i) => [key, values[i].trim()])) as Record<Key, string>,
  }));
}
