import { InputError } from '../../errors';
import type { ByteSource } from '../../formats/files';
import { mentions, overlap, replaceSpans, type TextSpan } from '../../text/phrases';
import type { ReadOptions } from '../../train/task';
import { element, type SentenceRow, usualColumns } from '../columns';
import { readColumns } from '../table';

/** What the sentence says of the first target, against the second. The order is that of the classifier's outputs. */
export const OPINIONS = ['better', 'worse', 'same'] as const;
export type Opinion = (typeof OPINIONS)[number];

export interface CortRow extends SentenceRow {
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

/**
 * The same opinion with the targets' names exchanged, in the sentence too: "A beats B" becomes "B beats A". A row is left
 * alone unless it mentions both targets, apart from each other and from the aspect.
 */
export function renamed(row: CortRow): CortRow {
  const { sentence, target1 = '', target2 = '', aspect = '' } = row;
  const [first, second, aspects] = [target1, target2, aspect].map((phrase) => [...mentions(sentence, phrase)]);
  if (!first.length || !second.length) return row;
  const named = (spans: TextSpan[], name?: string) =>
    spans.map((span) => ({ span, text: name ?? sentence.slice(...span) }));
  const edits = [
    ...named(first, sentence.slice(...second[0])),
    ...named(second, sentence.slice(...first[0])),
    ...named(aspects),
  ].sort((a, b) => a.span[0] - b.span[0]);
  if (edits.some(({ span }, i) => i && overlap(edits[i - 1].span, span))) return row;
  return { ...row, sentence: replaceSpans(sentence, edits), target1: target2, target2: target1 };
}

function opinionOf(cell: string, where: string): Opinion {
  const opinion = OPINIONS.find((known) => known === cell.toLowerCase());
  if (opinion) return opinion;
  const fault = cell ? `unknown label ${JSON.stringify(cell.slice(0, 40))}` : 'the label is empty';
  throw new InputError(`${where}: ${fault}. A label is better, worse or same; correct the row, or remove it.`);
}

export async function readCortRows(source: ByteSource, options: ReadOptions): Promise<CortRow[]> {
  const label = options.labelled ? (['label'] as const) : [];
  const table = await readColumns(
    source,
    usualColumns(['sentence', 'target1', 'target2', 'aspect', ...label]),
    options,
  );
  return table.map(({ origin, cells }) => ({
    ...origin,
    sentence: cells.sentence,
    target1: element(cells.target1),
    target2: element(cells.target2),
    aspect: element(cells.aspect),
    label: options.labelled ? opinionOf(cells.label, origin.where) : undefined,
  }));
}
