// Reads the columns that a task names from a user's table.

import type { ByteSource } from '../formats/files';
import type { Column } from '../formats/headers';
import { readTable } from '../formats/table';
import type { ReadOptions, Row } from '../train/task';

/** Each column by its key, under its usual names. The setting `keyColumn` gives another. */
export function namedColumns<Key extends string>(usual: Record<Key, Column>, { columns, trainedColumns }: ReadOptions) {
  const entries = Object.entries<Column>(usual).map(([key, { names, optional }]) => {
    const [named, trained] = [columns, trainedColumns].map((given) => given?.[`${key}Column`]);
    return [
      key,
      named ? { names: [String(named)] } : { names: [...(trained ? [String(trained)] : []), ...names], optional },
    ];
  });
  return Object.fromEntries(entries) as Record<Key, Column>;
}

/**
 * Each row's cells, trimmed unless `exact`, and its `origin`. Without labels, that also says which row it is, so that its answer
 * can be joined back to it.
 */
export async function readColumns<Key extends string>(
  source: ByteSource,
  usual: Record<Key, Column>,
  options: ReadOptions,
  { exact = false } = {},
): Promise<{ cells: Record<Key, string>; origin: Row & { where: string } }[]> {
  const ids = { names: [options.id ?? 'id'], optional: !options.id, option: '--id' };
  const columns = { ...namedColumns(usual, options), ...(!options.labelled && { id: ids }) } as Record<
    Key | 'id',
    Column
  >;
  return (await readTable(source, columns, exact)).map(({ where, row, cells }) => ({
    cells,
    origin: options.labelled ? { where } : { where, row, id: cells.id.trim() || undefined },
  }));
}
