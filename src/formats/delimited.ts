// CSV and TSV as people really save them.

import Papa from 'papaparse';
import { InputError } from '../errors';
import { sum } from '../numbers';
import { MAX_ROW_LENGTH } from './blocks';
import { type BlockReader, type Column, checkHeaders, type Line, locate } from './headers';

const DELIMITERS = [',', '\t', ';', '|'];
/** How many lines of titles and notes may stand above the header. */
const PREAMBLE_LINES = 50;

const isBlank = (cells: string[]) => cells.every((cell) => !cell.trim());

/** The line and the separator that give the most of the wanted columns. */
export function findHeader(text: string, columns: Column[]) {
  const lines = text.split('\n', PREAMBLE_LINES);
  const candidates = DELIMITERS.flatMap((delimiter) =>
    lines.map((line, skipped) => {
      const headers = Papa.parse<string[]>(line.replace(/\r$/, ''), { delimiter }).data[0] ?? [];
      const indices = locate(headers, columns);
      const found = sum(columns.map(({ optional }, i) => (indices[i] < 0 ? 0 : optional ? 1 : 2)));
      return { delimiter, skipped, headers, indices, found };
    }),
  );
  const [best] = candidates.filter(({ headers }) => !isBlank(headers)).sort((a, b) => b.found - a.found);
  return { ...(best ?? candidates[0]), start: sum(lines.slice(0, best?.skipped).map((line) => line.length + 1)) };
}

function parseRows(text: string, delimiter: string, quoted = true) {
  // People type a space before an opening quote. Matching whole quoted cells leaves their insides untouched.
  const spaced = new RegExp(`(?<=^|[${delimiter}]) *("[^"]*(?:""[^"]*)*")(?= *(?:[${delimiter}]|$))`, 'gm');
  const tidied = delimiter === '\t' ? text : text.replace(spaced, '$1');
  return Papa.parse<string[]>(tidied, { delimiter, newline: '\n', fastMode: quoted ? undefined : true });
}

/** `opening` is the table's first block. */
export function delimited(name: string, opening: string, columns: Column[]): BlockReader {
  const { delimiter, skipped, start, headers, indices, found } = findHeader(opening, columns);
  if (!found && /^\s*\[\s*\{/.test(opening))
    throw new InputError(`${name} is a JSON array. Write one object on each line (JSON Lines).`);
  if (!found && /^\{"/m.test(opening)) throw new InputError(`${name} has text above its JSON Lines. Remove that text.`);
  checkHeaders(name, headers, columns, indices);
  // In a table of one column, a comma is just part of a sentence.
  const separator = headers.length > 1 ? delimiter : '\t';
  const width = headers.findLastIndex((header) => header.trim()) + 1;
  // People leave off a row's last cells when they are empty, but never one that is needed.
  const shortest = Math.max(...indices.filter((_, i) => !columns[i].optional)) + 1;
  let [next, quoted] = [skipped + 1, true];
  let carried: string | undefined;

  return (block, last) => {
    const text = carried === undefined ? block.slice(start) : carried + block;
    let { data, errors } = parseRows(text, separator, quoted);
    const isOpen = !last && errors[0]?.code === 'MissingQuotes' && (carried?.length ?? 0) <= MAX_ROW_LENGTH;
    // Many programs write TSV with no quoting at all, so that a quote is just part of a sentence.
    if (errors.length && !isOpen && separator === '\t') {
      quoted = false;
      ({ data, errors } = parseRows(text, separator, quoted));
    }
    const [lines, first]: [Line[], number] = [[], next];
    // The last row of a block is the open one, or the nothing after its last newline.
    for (const [index, cells] of (last || (errors.length && !isOpen) ? data : data.slice(0, -1)).entries()) {
      const [where, number] = [`${name}, line ${next}`, next];
      next += cells.join('').split('\n').length;
      cells[cells.length - 1] = cells[cells.length - 1].replace(/\r$/, '');
      if (index === errors[0]?.row)
        throw new InputError(`${where}: a quoted cell is not closed properly. Write a quote inside a cell as "".`);
      if (number === skipped + 1 || isBlank(cells) || cells.join() === headers.join()) continue;
      if (cells.length < shortest || !isBlank(cells.slice(headers.length))) {
        const cure =
          cells.length < shortest
            ? 'Complete the row, or remove it'
            : `Put quotes around a cell that contains ${JSON.stringify(delimiter)}`;
        throw new InputError(`${where} has ${cells.length} cells, but the header has ${width}. ${cure}.`);
      }
      lines.push({ number, values: indices.map((column) => cells[column] ?? '') });
    }
    carried = isOpen
      ? text
          .split('\n')
          .slice(next - first)
          .join('\n')
      : '';
    return lines;
  };
}
