// Reads documents from a stream: the cells of a table's column, or the lines of plain text.

import { type Block, type ByteStream, peek } from '../../formats/blocks';
import { findHeader } from '../../formats/delimited';
import { streamTable, textOf } from '../../formats/table';
import type { Document } from './analyze';

const USUAL_NAMES = ['text', 'review', 'review text', 'review body', 'sentence', 'comment', 'body', 'content'];
const BLOCK_SIZE = 2 ** 18;

async function* linesOf(blocks: AsyncIterable<Block>): AsyncGenerator<Document> {
  let id = 0;
  for await (const { text } of blocks) {
    for (const line of text.replace(/\n$/, '').split('\n'))
      if (++id && line.trim()) yield { id, text: line.replace(/\r$/, '') };
  }
}

/** A document's id is its cell in the column `id` or, if there is none, its number among the rows or lines, from 1. */
export async function* readDocuments(
  stream: ByteStream,
  { column, id }: { column?: string; id?: string } = {},
): AsyncGenerator<Document> {
  const columns = {
    text: { names: column ? [column] : USUAL_NAMES, option: '--column' },
    id: { names: [id ?? 'id'], optional: !id, option: '--id' },
  };
  const { blocks: unread, workbook } = await textOf(stream, BLOCK_SIZE);
  const [first, blocks] = await peek(unread);
  const opening = /^.*\S.*/m.exec(first?.text ?? '')?.[0] ?? '';
  // Prose can have "text" between two commas, but not without a space after either.
  const hasHeader = !/[,;] /.test(opening) && findHeader(opening, [columns.text]).found > 0;
  const named = /\.(csv|tsv|jsonl|ndjson|json)$/i.test(stream.name);
  if (!(column || id || workbook || named || hasHeader || /^\s*\{\s*"/.test(opening))) return yield* linesOf(blocks);

  let number = 0;
  for await (const rows of streamTable(stream.name, blocks, columns)) {
    for (const { cells } of rows) yield { id: (++number && cells.id.trim()) || number, text: cells.text };
  }
}
