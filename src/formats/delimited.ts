// CSV and TSV as people really save them.

import Papa from 'papaparse';
import { InputError } from '../errors';
import { sum } from '../numbers';
import { type ByteStream, MAX_ROW_LENGTH } from './blocks';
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

const DELIMITERS = [',', '\t', ';', '|'];

/** The table's first lines under each of the DELIMITERS. */
export const readingsOf = (text: string): string[][][] =>
  DELIMITERS.map((delimiter) =>
    text
      .split('\n', PREAMBLE_LINES)
      .map((line) => Papa.parse<string[]>(line.replace(/\r$/, ''), { delimiter }).data[0] ?? []),
  );

function parseRows(text: string, delimiter: string, quoted = true) {
  // People type a space before an opening quote. Matching whole quoted cells leaves their insides untouched.
  const spaced = new RegExp(`(?<=^|[${delimiter}]) *("[^"]*(?:""[^"]*)*")(?= *(?:[${delimiter}]|$))`, 'gm');
  const tidied = delimiter === '\t' ? text : text.replace(spaced, '$1');
  return Papa.parse<string[]>(tidied, { delimiter, newline: '\n', fastMode: quoted ? undefined : true });
}

/**
 * A quote that opens one row's cell and an inch mark that ends a later one's make a single cell of all between. Each line of
 * that then has a row's cells, and is `numbered` if it starts with an id like the first's.
 */
function swallowedRows(cells: string[], separator: string, width: number): 'numbered' | 'unnumbered' | undefined {
  if (width < 2 || !cells.some((cell) => cell.includes('\n'))) return undefined;
  const rows = cells
    .join(separator)
    .split('\n')
    .filter((line) => line.trim())
    .map((line) => line.split(separator));
  if (rows.length < 2 || rows.some(({ length }) => length !== width)) return undefined;
  const forms = new Set(rows.map(([id]) => id.replace(/\d+/g, '0')));
  return forms.size === 1 && /^\S*\d\S*$/.test(rows[0][0]) ? 'numbered' : 'unnumbered';
}

/** `opening` is the table's first block. */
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
  const swallowed = (cells: string[]) => swallowedRows(cells, separator, headers.length);
  // People leave off a row's last cells when they are empty, but never one that is needed.
  const shortest = Math.max(...indices.filter((_, i) => !columns[i].optional)) + 1;
  let [next, quoted] = [skipped + 1, true];
  let carried: string | undefined;

  return (block, last) => {
    const text = carried === undefined ? block.slice(start) : carried + block;
    let { data, errors } = parseRows(text, separator, quoted);
    let isOpen = !last && errors[0]?.code === 'MissingQuotes' && (carried?.length ?? 0) <= MAX_ROW_LENGTH;
    // Many programs write TSV with no quoting at all, so that a quote is just part of a sentence.
    if (separator === '\t' && ((errors.length && !isOpen) || data.some((cells) => swallowed(cells) === 'numbered'))) {
      [quoted, isOpen] = [false, false];
      ({ data, errors } = parseRows(text, separator, quoted));
    }
    const [lines, first, physical]: [Line[], number, string[]] = [[], next, text.split('\n')];
    // The last row of a block is the open one, or the nothing after its last newline.
    for (const [index, parsed] of (last || (errors.length && !isOpen) ? data : data.slice(0, -1)).entries()) {
      const [where, number] = [`${name}, line ${next}`, next];
      next += parsed.join('').split('\n').length;
      parsed[parsed.length - 1] = parsed[parsed.length - 1].replace(/\r$/, '');
      const cells = headers.length > 1 ? parsed : [parsed.join(separator)];
      if (index === errors[0]?.row)
        throw new InputError(`${where}: a quoted cell is not closed properly. Write a quote inside a cell as "".`);
      if (swallowed(cells) === 'numbered' || (separator === '\t' && swallowed(cells)))
        throw new InputError(
          `${where}: a quote joins this line to line ${next - 1}, though each looks like a row. Remove a stray quote, or save the table as .xlsx or JSON Lines.`,
        );
      // A lone cell that is empty has to be written so, to tell it from an empty line.
      const isRow = !isBlank(cells) || (headers.length === 1 && physical[number - first].startsWith('"'));
      if (number === skipped + 1 || !isRow || repeats(cells, headers)) continue;
      if (cells.length < shortest || !isBlank(cells.slice(headers.length))) {
        const cure =
          cells.length < shortest
            ? 'Complete the row, or remove it'
            : `Put quotes around a cell that contains ${JSON.stringify(separator)}`;
        throw new InputError(`${where} has ${cells.length} cells, but the header has ${widthOf(headers)}. ${cure}.`);
      }
      lines.push({ where, values: indices.map((column) => cells[column] ?? '') });
    }
    carried = isOpen ? physical.slice(next - first).join('\n') : '';
    return lines;
  };
}
