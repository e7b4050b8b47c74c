// Reads documents from a stream: the cells of a table's column, or the lines of plain text.

import type { ByteStream, Page } from '../formats/pages';
import { isProse } from '../formats/prose';
import { openTable, streamTable } from '../formats/table';
import { counted } from '../numbers';
import { continuations } from '../text/wrapping';
import type { Document } from './analyze';

const USUAL_NAMES = ['text', 'review', 'review text', 'review body', 'sentence', 'comment', 'body', 'content'];
const BLOCK_SIZE = 2 ** 18;

/** A document is a line or, if the first page is hard-wrapped, a paragraph. Its id is the number of its first line. */
async function* proseOf(
  { name, onNote }: ByteStream,
  opening: string,
  pages: AsyncIterable<Page>,
): AsyncGenerator<Document> {
  const { wrapped } = continuations(opening.split('\n'));
  if (wrapped)
    onNote?.(`${name} is hard-wrapped, so each paragraph is a document, under the number of its first line.`);
  let [id, open]: [number, string[]] = [1, []];
  for await (const { text, last } of pages) {
    const lines = [...open, ...text.replace(/\n$/, '').split('\n')];
    const continues = wrapped ? continuations(lines).continues : [];
    let first = 0;
    // The page's last line may go on in the next page.
    for (let end = 1; end < lines.length + Number(last || !wrapped); end++) {
      if (continues[end - 1] && end - first < BLOCK_SIZE / 64) continue;
      const document = lines.slice(first, end).join('\n').replace(/\r$/, '');
      if (document.trim()) yield { id: id + first, text: document };
      first = end;
    }
    [id, open] = [id + first, lines.slice(first)];
  }
}

/** A document's id is its cell in the column `id` or, if there is none, its number among the rows or lines, from 1. */
export async function* readDocuments(
  stream: ByteStream,
  { column, id, productColumn }: { column?: string; id?: string; productColumn?: string } = {},
): AsyncGenerator<Document> {
  const columns = {
    text: { names: column ? [column] : USUAL_NAMES, option: '--column' },
    id: { names: [id ?? 'id'], optional: !id, option: '--id' },
    ...(productColumn && { product: { names: [productColumn], option: '--product-column' } }),
  };
  const opened = await openTable(stream, BLOCK_SIZE);
  const { opening = '', pages } = opened;
  if (pages && !(column || id || productColumn) && isProse(stream.name, opening, Object.values(columns)))
    return yield* proseOf(stream, opening, pages);

  let [empty, firstEmpty] = [0, ''];
  for await (const { where, row, cells } of streamTable<string>(opened, columns)) {
    if (!cells.text.trim() && !empty++) firstEmpty = where;
    yield { id: cells.id.trim() || row, text: cells.text, ...(productColumn && { product: cells.product }) };
  }
  if (empty) stream.onNote?.(`There is no text in ${counted(empty, 'row')}, starting with ${firstEmpty}.`);
}
