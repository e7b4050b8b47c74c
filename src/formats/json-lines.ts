import { InputError } from '../errors';
import { Fields, parseJson } from './files';
import { type BlockReader, type Column, checkHeaders, locate, simplify } from './headers';

export function jsonLines(name: string, columns: Column[]): BlockReader {
  let first = 1;
  let wanted: (string | undefined)[] | undefined;
  return (text) => {
    const all = text.split('\n');
    const lines = all.flatMap((line, index) => (line.trim() ? { number: first + index, line } : []));
    first += all.length - 1;
    const rows = lines.map(({ number, line }) => parseJson(line, Fields, `${name}, line ${number}`));
    // A row may leave out a key that others have, as it would leave a cell empty.
    const everyKey = [...new Set(rows.flatMap((row) => Object.keys(row)))];
    const distinct = [...new Map(everyKey.map((key) => [simplify(key), key])).values()];
    const indices = locate(distinct, columns);
    if (!wanted) checkHeaders(name, distinct, columns, indices);
    const keys = indices.map((index, i) => wanted?.[i] ?? (index < 0 ? undefined : simplify(distinct[index])));
    wanted = keys;
    return rows.map((row, i) => {
      const { number } = lines[i];
      const cells = new Map(Object.entries(row).map(([key, value]) => [simplify(key), value]));
      const values = keys.map((key) => {
        const value = key === undefined ? '' : (cells.get(key) ?? '');
        if (typeof value === 'object')
          throw new InputError(`${name}, line ${number}: ${key} must be text, not a list or an object.`);
        return String(value);
      });
      return { number, values };
    });
  };
}
