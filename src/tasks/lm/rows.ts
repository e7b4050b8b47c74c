// What a language model learns from: plain text, a table of texts, or one of prompts and completions.

import { InputError } from '../../errors';
import { assertReadable, type ByteSource, MAX_TEXT_BYTES } from '../../formats/files';
import { isProse } from '../../formats/prose';
import { openTable } from '../../formats/table';
import { counted } from '../../numbers';
import type { ReadOptions, Row } from '../../train/task';
import { namedColumns, readColumns } from '../table';

/** A `text`, all of which carries a loss, or a `prompt` with the `completion` that alone does. */
export interface LmRow extends Row {
  text?: string;
  prompt?: string;
  completion?: string;
  /** Whether the text goes on in another row, so that no end token follows it. */
  continues?: boolean;
}

const TEXTS = { text: { names: ['text', 'sentence', 'content', 'document', 'body', 'review'] } };
const PROMPTS = { prompt: { names: ['prompt', 'question', 'input', 'instruction'] } };
const INSTRUCTIONS = { instruction: { names: ['instruction'], optional: true } };
const COMPLETIONS = { completion: { names: ['completion', 'response', 'answer', 'output'] } };

/** Plain text is cut into at least this many passages, so that a tenth can be held out. */
const PASSAGES = 20;
const LONGEST_PASSAGE = 2 ** 16;

function passagesOf(name: string, text: string): LmRow[] {
  const length = Math.min(Math.ceil(text.length / PASSAGES), LONGEST_PASSAGE);
  // A passage ends after a line or, where there is none near, before a space.
  const passages = text.match(new RegExp(`[^]{1,${length}}(?:.{0,${length}}\\n+(?!\\n)|\\S{0,64})`, 'gu')) ?? [];
  return passages.map((passage, i) => ({ where: name, row: i + 1, text: passage, continues: i < passages.length - 1 }));
}

async function proseIn(source: ByteSource, options: ReadOptions): Promise<string | undefined> {
  const { name, size, encoding, sheet } = assertReadable(source);
  const stream = { name, encoding, sheet, chunks: [await source.read(0, size)] };
  const { opening = '', pages } = await openTable(stream, Number.POSITIVE_INFINITY, MAX_TEXT_BYTES);
  const named = options.id || ['text', 'prompt', 'completion'].some((key) => options.columns?.[`${key}Column`]);
  const start = opening.slice(0, 2 ** 18);
  const layouts = [TEXTS, PROMPTS].map((columns) => Object.values(namedColumns<string>(columns, options)));
  // A title such as "Content" does not make a table of a text file.
  const isText = /\.(txt|md)$/i.test(name) && !/^.*[,;\t{]/.test(start);
  if (!pages || named || !(isText || layouts.every((columns) => isProse(name, start, columns)))) return undefined;
  let text = '';
  for await (const page of pages) text += page.text;
  return text.replaceAll('\r\n', '\n');
}

export async function readLmRows(source: ByteSource, options: ReadOptions): Promise<LmRow[]> {
  const prose = await proseIn(source, options);
  if (prose?.trim()) return passagesOf(source.name, prose);

  const read = async (columns: Parameters<typeof readColumns<string>>[1]): Promise<LmRow[]> => {
    const table = await readColumns(source, columns, options, { exact: true });
    return table.map(({ origin, cells: { text, prompt, completion, instruction } }) => {
      // As in Alpaca's tables, an instruction comes before any input.
      const whole = instruction && instruction !== prompt ? [instruction, prompt].filter(Boolean).join('\n\n') : prompt;
      return { ...origin, text, prompt: whole, completion };
    });
  };
  const lacks = (error: Error) => /has no column "(prompt|completion)"/.test(error.message);
  const pairs = () =>
    read({ ...PROMPTS, ...(options.labelled && COMPLETIONS), ...(!options.columns?.promptColumn && INSTRUCTIONS) });
  const asked = ['text', 'prompt', 'completion'].filter((key) => options.columns?.[`${key}Column`]);
  const [chosen] = asked.length ? asked : options.trainedColumns?.textColumn ? ['text'] : [];
  // If the table has neither layout, the message is that of the one that it comes nearer to.
  const orTexts = (error: Error) =>
    chosen || !lacks(error)
      ? Promise.reject(error)
      : read(TEXTS).catch((other) => Promise.reject(error.message.includes('no column "prompt"') ? other : error));
  const rows = await (chosen === 'text' ? read(TEXTS) : pairs().catch(orTexts));
  if (!options.labelled) return rows;
  if (rows.every(({ completion }) => completion?.trim() === ''))
    throw new InputError(`${source.name} has no completion in any row.`);
  const used = rows.filter(({ text }) => text === undefined || text.trim());
  if (!used.length) throw new InputError(`${source.name} has no text.`);
  if (used.length < rows.length)
    source.onNote?.(`${source.name} has no text in ${counted(rows.length - used.length, 'row')}.`);
  return used;
}
