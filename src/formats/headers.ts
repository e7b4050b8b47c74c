// Finds a table's header, and the wanted columns in it.

import { InputError } from '../errors';
import { counted, sum } from '../numbers';

/** The headers that a column may have, best first. Letter case, spaces and punctuation in them do not count. */
export interface Column {
  names: string[];
  optional?: boolean;
  /** The option that names another. */
  option?: string;
}

/** A row's place in the file, for messages, and its value for each wanted column. */
export interface Line {
  where: string;
  values: string[];
}

/** Takes a table's text in pages of whole lines. A row that a page leaves unfinished waits for the next. */
export type BlockReader = (text: string, last: boolean) => Line[];

/** "Review #" is no review. */
export const simplify = (header: string) => header.toLowerCase().replace(/^\W*#|[^\p{L}\p{N}#]/gu, '');
const fold = (header: string) => header.trim().toLowerCase();

/** Each column's index among these headers, or -1. One that is spelled exactly, as `id` is beside `_id`, comes first. */
export function locate(headers: string[], columns: Column[]): number[] {
  const [folded, simplified] = [headers.map(fold), headers.map(simplify)];
  const indicesOf = (name: string) => [folded.indexOf(fold(name)), simplified.indexOf(simplify(name))];
  return columns.map(({ names }) => names.flatMap(indicesOf).find((index) => index >= 0) ?? -1);
}

export function checkHeaders(where: string, headers: string[], columns: Column[], indices: number[]): void {
  const missing = columns.find(({ optional }, i) => indices[i] < 0 && !optional);
  if (missing) {
    const [wanted, found] = [missing.names, headers.slice(0, 20)].map((names) =>
      names.map((name) => JSON.stringify(name.slice(0, 40))),
    );
    throw new InputError(
      `${where} has no column ${wanted.join(' or ')}. It has ${found.join(', ')}. Rename one, or name it with ${missing.option ?? '--set'}.`,
    );
  }
  const folded = headers.map(fold);
  const twice = indices.find((index) => index >= 0 && folded.lastIndexOf(folded[index]) !== index);
  if (twice !== undefined)
    throw new InputError(`${where} has two columns named ${JSON.stringify(headers[twice])}. Remove one.`);
}

export const isBlank = (cells: string[]) => cells.every((cell) => !cell.trim());

/** Spreadsheets pad a row with empty cells. */
export const widthOf = (cells: string[]): number => cells.findLastIndex((cell) => cell.trim()) + 1;

/** Files that are joined repeat their header, perhaps after a byte-order mark. Throws if its columns have moved. */
export function repeats(cells: string[], headers: string[], where: string): boolean {
  const width = widthOf(headers);
  if (widthOf(cells) !== width || cells.some(({ length }) => length > 200)) return false;
  if (width === 1) return cells[0].trim().replaceAll('"', '') === headers[0].trim();
  const [given, names] = [cells, headers].map((row) => row.slice(0, width).map(simplify));
  if (!names.every((name) => given.includes(name))) return false;
  if (`${given}` === `${names}`) return true;
  throw new InputError(`${where} repeats the header in another order. Give each table as a file of its own.`);
}

/** How many lines of titles and notes may stand above the header. */
export const PREAMBLE_LINES = 50;

const couldBeNames = (cells: string[]) =>
  cells.every((cell) => cell.length <= 64 && !/^\s*-?[\d.,:/-]+\s*$|\S\s.*[.!]\s*$/.test(cell));

export interface Header {
  /** Which of the readings has it, and on which line, from 0. */
  reading: number;
  line: number;
  headers: string[];
  indices: number[];
  /** How many of the wanted columns it has, and whether those include all that are needed. */
  found: number;
  complete: boolean;
}

/**
 * Each of the `readings` is the table's first lines, cut into cells in one way. The header is the first line that has the
 * needed columns, unless the lines above it are a table already: a row of data may hold a word such as "comment" too.
 */
export function findHeader(readings: string[][][], columns: Column[]): Header {
  const candidates = readings.flatMap((lines, reading) =>
    lines.flatMap((headers, line) => {
      const indices = locate(headers, columns);
      const complete = columns.every(({ optional }, i) => optional || indices[i] >= 0);
      const found = sum(indices.map((index) => Number(index >= 0)));
      return readings.some((other) => isBlank(other[line])) ? [] : { reading, line, headers, indices, found, complete };
    }),
  );
  const width = ({ headers }: Header) => widthOf(headers);
  candidates.sort((a, b) => a.line - b.line || b.found - a.found || width(b) - width(a));
  const startsTable = (one: Header) => {
    const next = candidates.find(({ reading, line }) => reading === one.reading && line > one.line);
    return next !== undefined && width(one) > 1 && width(one) === width(next);
  };
  const heads = (one: Header) => startsTable(one) && couldBeNames(one.headers);
  // As "Review" is, above "id, stars, text".
  const isTitle = (one: Header) => {
    const next = candidates.filter(({ line }) => line === candidates.find((other) => other.line > one.line)?.line);
    return next.some(
      (other) =>
        heads(other) &&
        width(other) > width(one) &&
        (other.complete || (one.headers.length > 1 && other.reading === one.reading && width(one) === 1)) &&
        !other.headers.some((header) => header[0] === ' '),
    );
  };
  const isHeader = (one: Header) => {
    const above = candidates.filter(({ line }) => line < one.line);
    if (isTitle(one)) return false;
    if (!above.length) return true;
    const afterGap = above[above.length - 1].line < one.line - 1;
    const rivals = afterGap ? [] : above.filter((other) => heads(other) && width(other) >= width(one));
    // Notes such as "Source,Web" are a table of two columns.
    if (one.found > 1) return rivals.every((other) => width(other) === 2);
    // In a single column, only a title of one line, or a gap, tells a header from a row.
    return (
      couldBeNames(one.headers) && !rivals.length && (width(one) > 1 || afterGap || above[0].line === one.line - 1)
    );
  };
  const nearest = candidates
    .filter((one) => one.found && isHeader(one))
    .sort((a, b) => Number(b.complete) - Number(a.complete) || (a.complete ? 0 : b.found - a.found));
  const none = { reading: 0, line: 0, headers: [], indices: columns.map(() => -1), found: 0, complete: false };
  return nearest[0] ?? candidates.find((one) => startsTable(one) && !one.complete) ?? candidates[0] ?? none;
}

/** Throws unless the header has each needed column once, and tells of any lines above it. */
export function acceptHeader(
  name: string,
  header: Header,
  lines: string[][],
  columns: Column[],
  note?: (text: string) => void,
) {
  checkHeaders(name, header.headers, columns, header.indices);
  const above = lines.slice(0, header.line).filter((cells) => !isBlank(cells) && !/^sep=/.test(cells[0])).length;
  if (above)
    note?.(`${name}: line ${header.line + 1} is the header, so the ${counted(above, 'line')} above it went unread.`);
}
