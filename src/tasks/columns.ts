// The table that the tasks share: a sentence, two targets, an aspect and a label.

import type { ByteSource } from '../formats/files';
import type { Column } from '../formats/headers';
import { readTable } from '../formats/table';
import { columnName } from '../train/settings';
import type { ReadOptions } from '../train/task';

const USUAL_NAMES = {
  sentence: ['sentence', 'text'],
  target1: ['object_a', 'target1'],
  target2: ['object_b', 'target2'],
  aspect: ['aspect'],
  label: ['most_frequent_label', 'label'],
};

export const columnSettings = {
  sentenceColumn: columnName,
  target1Column: columnName,
  target2Column: columnName,
  aspectColumn: columnName,
  labelColumn: columnName,
};

export function columnsOf<Key extends keyof typeof USUAL_NAMES>(
  keys: Key[],
  { columns, trainedColumns }: ReadOptions,
): Record<Key, Column> {
  const column = (key: Key): Column => {
    const [named, trained] = [columns, trainedColumns].map((names) => names?.[`${key}Column`]);
    if (named) return { names: [String(named)] };
    return { names: [...(trained ? [String(trained)] : []), ...USUAL_NAMES[key]], optional: key === 'aspect' };
  };
  return Object.fromEntries(keys.map((key) => [key, column(key)])) as Record<Key, Column>;
}

/** Reads these columns. A row that has no label also says which it is, so that its answer can be joined back to it. */
export async function readRows<Key extends keyof typeof USUAL_NAMES>(
  source: ByteSource,
  keys: Key[],
  options: ReadOptions,
) {
  const ids = { names: [options.id ?? 'id'], optional: !options.id, option: '--id' };
  const columns = { ...columnsOf(keys, options), ...(!options.labelled && { id: ids }) } as Record<Key | 'id', Column>;
  return (await readTable(source, columns)).map(({ where, row, cells }) => ({
    cells,
    origin: options.labelled ? { where } : { where, row, id: cells.id || undefined },
  }));
}

/** An empty cell is a missing element, and so is `nan`, which is how pandas and CORT's reversed test file spell one. */
export const element = (cell: string): string | undefined => (cell && cell !== 'nan' ? cell : undefined);
