// CSV and TSV as people really save them.

import Papa from 'papaparse';
import { InputError } from '../errors';
import { sum } from '../numbers';
import {
  acceptHeader,
  type BlockReader,
  type Column,
  findHeader,
  isBlank,
  type Line,
  PREAMBLE_LINES,
  repeats,
  widthOf,
} from './headers';
import { type ByteStream, MAX_ROW_LENGTH } from './pages';

const DELIMITERS = [',', '\t', ';', '|'];

/** The table's first lines under each of the DELIMITERS. A line that leaves a quote open is read with those that close it. */
export function readingsOf(text: string): string[][][] {
  const lines = text.split('\n', PREAMBLE_LINES).map((line) => line.replace(/\r$/, ''));
  const cellsOf = (delimiter: string, first: number) => {
    for (let end = first + 1; end <= first + 8; end++) {
      const { data, errors } = Papa.parse<string[]>(lines.slice(first, end).join('\n'), { delimiter, newline: '\n' });
      if (errors[0]?.code !== 'MissingQuotes') return data[0] ?? [];
    }
    return lines[first].split(delimiter);
  };
  return DELIMITERS.map((delimiter) => lines.map((_, first) => cellsOf(delimiter, first)));
}

function parseRows(text: string, delimiter: string, quoted = true) {
  // People type a space before an opening quote. Matching whole quoted cells leaves their insides untouched.
  const spaced = new RegExp(`(?<=^|[${delimiter}]) *("[^"]*(?:""[^"]*)*")(?= *(?:[${delimiter}]|$))`, 'gm');
  const tidied = delimiter === '\t' ? text : text.replace(spaced, '$1');
  return Papa.parse<string[]>(tidied, { delimiter, newline: '\n', fastMode: quoted ? undefined : true });
}

/**
 * A quote that opens one row's cell and an inch mark that ends a later one's make a single cell of all between. Each line of
 * that then has a row's cells. It is `certain` if each starts with an id like the first's. A program that quotes cells makes such
 * lines only by chance, so in its CSV nothing less counts.
 */
function swallowedRows(
  cells: string[],
  separator: string,
  width: number,
  usesQuotes: boolean,
): 'certain' | 'likely' | undefined {
  const joined = cells.find((cell) => cell.includes('\n'));
  if (!joined) return undefined;
  const rows = cells
    .join(separator)
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => line.split(separator));
  const inches = !usesQuotes && /\d$/.test(joined);
  if (rows.length < 2 || width < 2) return inches && rows.length > 1 ? 'likely' : undefined;
  if (rows.some(({ length }) => length !== width))
    return inches && separator === '\t' && joined.includes('\t') ? 'likely' : undefined;
  const forms = new Set(rows.map(([id]) => id.replace(/\d+/g, '0')));
  // A line may also start with "2,000".
  const numbered = forms.size === 1 && /^\S*\d\S*$/.test(rows[0][0]) && !/^\d{3}\b/.test(rows[1][1]);
  if (numbered && (rows.length > 2 || !usesQuotes || separator === '\t')) return 'certain';
  return separator === '\t' || inches || (!usesQuotes && rows.length > 2) ? 'likely' : undefined;
}

/** `opening` is the table's first page. */
export function delimited({ name, onNote }: ByteStream, opening: string, columns: Column[]): BlockReader {
  const readings = readingsOf(opening);
  const header = findHeader(readings, columns);
  const { line: skipped, headers, indices } = header;
  if (!header.found && /^\{"/m.test(opening))
    throw new InputError(`${name} has text above its JSON Lines. Remove that text.`);
  acceptHeader(name, header, readings[header.reading], columns, onNote);
  const start = sum(opening.split('\n', skipped).map((line) => line.length + 1));
  // In a table of one column, a comma is just part of a sentence.
  const separator = headers.length > 1 ? DELIMITERS[header.reading] : '\t';
  const width = widthOf(headers);
  // People leave off a row's last cells when they are empty, but never one that is needed.
  const shortest = Math.max(...indices.filter((_, i) => !columns[i].optional)) + 1;
  let [next, quoted] = [skipped + 1, true];
  let carried: string | undefined;

  return (page, last) => {
    const text = carried === undefined ? page.slice(start) : carried + page;
    const usesQuotes = text.split('"', 8).length > 7;
    const swallowed = (cells: string[]) => swallowedRows(cells, separator, headers.length, usesQuotes);
    let { data, errors } = parseRows(text, separator, quoted);
    let isOpen = !last && errors[0]?.code === 'MissingQuotes' && (carried?.length ?? 0) <= MAX_ROW_LENGTH;
    // Many programs write TSV with no quoting at all, so that a quote is just part of a sentence.
    if (separator === '\t' && ((errors.length && !isOpen) || data.some((cells) => swallowed(cells) === 'certain'))) {
      [quoted, isOpen] = [false, false];
      ({ data, errors } = parseRows(text, separator, quoted));
    }
    const [lines, first, physical]: [Line[], number, string[]] = [[], next, text.split('\n')];
    // The last row of a page is the open one, or the nothing after its last newline.
    for (const [index, parsed] of (last || (errors.length && !isOpen) ? data : data.slice(0, -1)).entries()) {
      const [where, number] = [`${name}, line ${next}`, next];
      next += parsed.join('').split('\n').length;
      parsed[parsed.length - 1] = parsed[parsed.length - 1].replace(/\r$/, '');
      const cells = headers.length > 1 ? parsed : [parsed.join(separator)];
      if (index === errors[0]?.row)
        throw new InputError(`${where}: a quoted cell is not closed properly. Write a quote inside a cell as "".`);
      if (swallowed(cells))
        throw new InputError(
          `${where}: a quote joins this line to line ${next - 1}, though each looks like a row. Remove a stray quote, or save the table as .xlsx or JSON Lines.`,
        );
      // A lone cell that is empty has to be written so, to tell it from an empty line.
      const isRow = !isBlank(cells) || (headers.length === 1 && physical[number - first].startsWith('"'));
      if (number === skipped + 1 || !isRow || repeats(cells, headers, where)) continue;
      // A column may lack a name, but prose that was cut at a comma goes on with a space.
      const named = cells.some((cell) => cell[0] === ' ') ? width : headers.length;
      if (cells.length < shortest || !isBlank(cells.slice(named))) {
        const cure =
          cells.length < shortest
            ? 'Complete the row, or remove it'
            : `Put quotes around a cell that contains ${JSON.stringify(separator)}`;
        throw new InputError(`${where} has ${cells.length} cells, but the header has ${width}. ${cure}.`);
      }
      lines.push({ where, values: indices.map((column) => cells[column] ?? '') });
    }
    carried = isOpen ? physical.slice(next - first).join('\n') : '';
    return lines;
  };
}
