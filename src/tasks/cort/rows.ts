import { InputError } from '../../errors';
import type { ByteSource } from '../../formats/files';
import { readTable } from '../../formats/table';
import type { ReadOptions, Row } from '../../train/task';
import { columnsOf, element } from '../columns';

/** What the sentence says of the first target, against the second. The order is that of the classifier's outputs. */
export const OPINIONS = ['better', 'worse', 'same'] as const;
export type Opinion = (typeof OPINIONS)[number];

export interface CortRow extends Row {
  target1?: string;
  target2?: string;
  aspect?: string;
  label?: Opinion;
}

export const opposite = (opinion: Opinion): Opinion =>
  (({ better: 'worse', worse: 'better', same: 'same' }) as const)[opinion];

/** The same comparison, asked the other way round. */
export const swapped = (row: CortRow): CortRow => ({
  ...row,
  target1: row.target2,
  target2: row.target1,
  label: row.label && opposite(row.label),
});

function opinionOf(cell: string, where: string): Opinion {
  const opinion = OPINIONS.find((known) => known === cell.toLowerCase());
  if (opinion) return opinion;
  const fault = cell ? `unknown label ${JSON.stringify(cell.slice(0, 40))}` : 'the label is empty';
  throw new InputError(`${where}: ${fault}. A label is better, worse or same; correct the row, or remove it.`);
}

export async function readCortRows(source: ByteSource, options: ReadOptions): Promise<CortRow[]> {
  const label = options.labelled ? (['label'] as const) : [];
  const table = await readTable(source, columnsOf(['sentence', 'target1', 'target2', 'aspect', ...label], options));
  return table.map(({ where, cells }) => ({
    where,
    sentence: cells.sentence,
    target1: element(cells.target1),
    target2: element(cells.target2),
    aspect: element(cells.aspect),
    label: options.labelled ? opinionOf(cells.label, where) : undefined,
  }));
}
