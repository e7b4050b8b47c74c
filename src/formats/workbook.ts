// xlsx workbooks. A cell is read as the spreadsheet shows it.

import type { Sheet } from 'hucre';
import { InputError } from '../errors';
import { counted } from '../numbers';
import { wholeOf } from './content';
import { acceptHeader, type Column, findHeader, isBlank, type Line, PREAMBLE_LINES, repeats } from './headers';
import type { ByteStream } from './pages';

/** A workbook is compressed, and is read whole. */
const MAX_WORKBOOK_BYTES = 64 << 20;

const isHidden = ({ hidden, veryHidden }: Sheet) => Boolean(hidden || veryHidden);
const quoted = (sheets: Sheet[]) => sheets.map(({ name }) => JSON.stringify(name)).join(', ');

function faultOf({ rows, cells }: Sheet, row: number, column: number): string | undefined {
  const value = rows[row][column];
  if (typeof value === 'number' && Math.abs(value) >= 1e15)
    return 'a number too long for a spreadsheet to keep its last digits. Store it as text';
  const { formula, formulaResult } = cells?.get(`${row},${column}`) ?? {};
  if (formula && (formulaResult ?? value) === null)
    return 'a formula that was never calculated. Save the workbook from a spreadsheet';
  return undefined;
}

/** The rows of the sheet that the stream names or, by default, of every visible sheet that has the columns. */
export async function* workbook(stream: ByteStream, columns: Column[]): AsyncGenerator<Line[]> {
  const { name, sheet: wanted, onNote } = stream;
  const bytes = await wholeOf(stream, MAX_WORKBOOK_BYTES, 'a workbook. Save it as CSV');
  const { formatValue, readXlsx } = await import('hucre');
  const { sheets } = await readXlsx(bytes, { readStyles: true }).catch((error) => {
    throw new InputError(
      `${name} is not an xlsx workbook that can be read (${error.message}). Save it as CSV or, if it is a zip archive, unpack it.`,
    );
  });
  const offered = sheets.filter((sheet) =>
    wanted ? sheet.name.toLowerCase() === wanted.toLowerCase() : !isHidden(sheet),
  );
  if (!offered.length)
    throw new InputError(
      `${name} has no sheet ${JSON.stringify(wanted ?? 'that is visible')}. It has ${quoted(sheets)}.`,
    );

  const tables = offered.map((sheet) => {
    const shown = (value: unknown, row: number, column: number) => {
      const format =
        sheet.cells?.get(`${row},${column}`)?.style?.numFmt ?? (value instanceof Date ? 'yyyy-mm-dd' : 'General');
      // A format in scientific notation would make two ids one.
      const formatted = value instanceof Date || (typeof value === 'number' && !/General|^@$|E\+/i.test(format));
      return formatted
        ? formatValue(value, format)
        : typeof value === 'boolean'
          ? String(value).toUpperCase()
          : String(value ?? '');
    };
    const rows = sheet.rows.map((cells, row) => cells.map((value, column) => shown(value, row, column)));
    return { sheet, rows, header: findHeader([rows.slice(0, PREAMBLE_LINES)], columns) };
  });
  const fitting = tables.filter(({ header }) => header.complete);
  // With none, the nearest says what it lacks.
  const read = fitting.length
    ? fitting
    : tables.toSorted((a, b) => b.header.found - a.header.found || b.rows.length - a.rows.length).slice(0, 1);
  const passed = sheets.filter((sheet) => !read.some((table) => table.sheet === sheet) && sheet.rows.length);
  if (fitting.length && passed.length && !wanted)
    onNote?.(
      `${name}: sheets that are hidden or lack the columns went unread: ${quoted(passed)}. --sheet names one to read.`,
    );

  for (const { sheet, rows, header } of read) {
    const place = sheets.length > 1 ? `${name}, sheet ${JSON.stringify(sheet.name)}` : name;
    acceptHeader(place, header, rows, columns, onNote);
    const lines = rows.flatMap((cells, row) => {
      if (row <= header.line) return [];
      const where = `${place}, line ${row + 1}`;
      for (const column of header.indices) {
        const fault = faultOf(sheet, row, column);
        if (fault) throw new InputError(`${where}: ${header.headers[column]} is ${fault}.`);
      }
      if (isBlank(cells) || repeats(cells, header.headers, where)) return [];
      return { where, values: header.indices.map((column) => cells[column] ?? '') };
    });
    if (read.length > 1) onNote?.(`${place} has ${counted(lines.length, 'row')}.`);
    yield lines;
  }
}
