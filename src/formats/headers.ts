// Finds wanted columns among a table's headers.

import { InputError } from '../errors';

/** The headers that a column may have, best first. Letter case, spaces and punctuation in them do not count. */
export interface Column {
  names: string[];
  optional?: boolean;
  /** The option that names another. */
  option?: string;
}

/** A row's line in the file, and its value for each wanted column. */
export interface Line {
  number: number;
  values: string[];
}

/** Takes a table's text in blocks of whole lines. A row that a block leaves unfinished waits for the next. */
export type BlockReader = (text: string, last: boolean) => Line[];

export const simplify = (header: string) => header.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** Each column's index among these headers, or -1. */
export function locate(headers: string[], columns: Column[]): number[] {
  const simplified = headers.map(simplify);
  return columns.map(
    ({ names }) => names.map((name) => simplified.indexOf(simplify(name))).find((index) => index >= 0) ?? -1,
  );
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
  const simplified = headers.map(simplify);
  const twice = indices.find((index) => index >= 0 && simplified.lastIndexOf(simplified[index]) !== index);
  if (twice !== undefined)
    throw new InputError(`${where} has two columns named ${JSON.stringify(headers[twice])}. Remove one.`);
}
