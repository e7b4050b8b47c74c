// Reads named columns from CSV, TSV or JSON Lines, as people really save them. The content decides the format.

import Papa from 'papaparse';
import { z } from 'zod';
import { InputError } from '../errors';
import { sum } from '../numbers';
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
/** How many lines of titles and notes may stand above the header. */
const PREAMBLE_LINES = 50;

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

/** The line and the separator that give the most of the wanted columns. */
function findHeader(text: string, columns: Column[]) {
  const lines = text.split('\n', PREAMBLE_LINES);
  const candidates = DELIMITERS.flatMap((delimiter) =>
    lines.map((line, skipped) => {
      const headers = Papa.parse<string[]>(line, { delimiter }).data[0] ?? [];
      const indices = locate(headers, columns);
      const found = sum(columns.map(({ optional }, i) => (indices[i] < 0 ? 0 : optional ? 1 : 2)));
      return { delimiter, skipped, headers, indices, found };
    }),
  );
  const [best] = candidates.filter(({ headers }) => !isBlank(headers)).sort((a, b) => b.found - a.found);
  return { ...(best ?? candidates[0]), start: sum(lines.slice(0, best?.skipped).map((line) => line.length + 1)) };
}

function parseRows(text: string, delimiter: string) {
  const parse = (fastMode?: boolean) => Papa.parse<string[]>(text, { delimiter, fastMode });
  if (delimiter !== '\t') {
    // People type a space before an opening quote. Matching whole quoted cells leaves their insides untouched.
    const tidied = text.replace(
      new RegExp(`(?<=^|[${delimiter}]) *("[^"]*(?:""[^"]*)*")(?= *(?:[${delimiter}]|$))`, 'gm'),
      '$1',
    );
    return Papa.parse<string[]>(tidied, { delimiter });
  }
  // Many programs write TSV with no quoting at all, so that a quote is just part of a sentence.
  const quoted = parse();
  return quoted.errors.length ? parse(true) : quoted;
}

function delimited(name: string, text: string, columns: Column[]): Line[] {
  const { delimiter, skipped, start, headers, indices, found } = findHeader(text, columns);
  if (!found && /^\s*\[\s*\{/.test(text))
    throw new InputError(`${name} is a JSON array. Write one object on each line (JSON Lines).`);
  if (!found && /^\{"/m.test(text)) throw new InputError(`${name} has text above its JSON Lines. Remove that text.`);
  checkHeaders(name, headers, columns, indices);
  // In a table of one column, a comma is just part of a sentence.
  const { data, errors } = parseRows(text.slice(start), headers.length > 1 ? delimiter : '\t');
  const width = headers.findLastIndex((header) => header.trim()) + 1;
  // People leave off a row's last cells when they are empty, but never one that is needed.
  const shortest = Math.max(...indices.filter((_, i) => !columns[i].optional)) + 1;

  const lines: Line[] = [];
  let next = skipped + 1;
  for (const [index, cells] of data.entries()) {
    const where = `${name}, line ${next}`;
    const number = next;
    next += cells.join('').split('\n').length;
    if (index === errors[0]?.row)
      throw new InputError(`${where}: a quoted cell is not closed properly. Write a quote inside a cell as "".`);
    if (index === 0 || isBlank(cells) || cells.join() === headers.join()) continue;
    if (cells.length < shortest || !isBlank(cells.slice(headers.length))) {
      const cure =
        cells.length < shortest
          ? 'Complete the row, or remove it'
          : `Put quotes around a cell that contains ${JSON.stringify(delimiter)}`;
      throw new InputError(`${where} has ${cells.length} cells, but the header has ${width}. ${cure}.`);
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
