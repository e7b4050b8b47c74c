// Tells plain text from a table, where a command takes either.

import { readingsOf } from './delimited';
import { type Column, findHeader, widthOf } from './headers';
import { isJson } from './table';

/** A table that does not say so by its name has a header that prose would not, with no space after its separators. */
function looksLikeTable(opening: string, columns: Column[]): boolean {
  const readings = readingsOf(opening);
  const { reading, line, headers, found, complete } = findHeader(readings, columns);
  if (!headers.length || headers.some((header) => header.startsWith(' '))) return false;
  const [width, rows] = [widthOf(headers), readings[reading].filter(widthOf)];
  const above = rows.indexOf(readings[reading][line]);
  if (complete) return above === 0 || (width > 1 && (above === 1 || found > 1));
  // Without the columns, it is one if its first lines all have the same number of cells, under plain names.
  const name = width > 2 ? /^(\p{L}[\w .-]{0,30})?$/u : /^\p{L}[\w.-]{0,30}$/u;
  return (
    width > 1 &&
    rows.length > 2 &&
    headers.every((header) => name.test(header)) &&
    rows.slice(0, 5).every(({ length }) => length === headers.length)
  );
}

/** `opening` is the file's first page, and `columns` those that a table would have. */
export const isProse = (name: string, opening: string, columns: Column[]): boolean =>
  !/\.(csv|tsv|jsonl|ndjson|json)(\.gz)?$/i.test(name) && !isJson(opening) && !looksLikeTable(opening, columns);
