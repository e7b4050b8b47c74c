// Turns a stream of bytes into pages of whole lines, so that a file of any size is read in constant memory.

import { InputError } from '../errors';
import { MAX_TEXT_BYTES, type Reading } from './files';

export interface ByteStream extends Reading {
  /** What messages call it. */
  name: string;
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface Page {
  text: string;
  last: boolean;
}

/** In characters. */
export const MAX_ROW_LENGTH = 2 ** 24;

/** A carriage return on its own ends a line too. It becomes a newline, so every character keeps its index. */
const withNewlines = (text: string) => text.replace(/\r(?!\n)/g, '\n');

const lineBreaksIn = (text: string) => text.match(/\r\n?|\n/g)?.length ?? 0;

/** Takes each chunk in turn, and then nothing. */
function decoderOf({ name, encoding = 'UTF-8' }: ByteStream): (bytes?: Uint8Array) => string {
  const create = (fatal: boolean) => {
    try {
      return new TextDecoder(encoding, { fatal });
    } catch {
      throw new InputError(
        `There is no encoding "${encoding}". Some common ones are windows-1252, utf-16 and shift_jis.`,
      );
    }
  };
  const decoder = create(true);
  let line = 1;
  const refusal = (before: string) =>
    new InputError(
      `${name}, line ${line + lineBreaksIn(before)}, is not ${encoding} text. Give its --encoding, such as windows-1252 or utf-16, or save it as UTF-8 (in Excel, "CSV UTF-8").`,
    );
  return (bytes) => {
    let text: string;
    try {
      text = decoder.decode(bytes, { stream: Boolean(bytes) });
    } catch {
      // The chunk may begin with the end of a character.
      throw refusal(
        create(false)
          .decode(bytes)
          .replace(/^\ufffd+(?=[^\0]{3})/, '')
          .split('\ufffd')[0],
      );
    }
    // UTF-16 with no byte-order mark can be valid UTF-8.
    if (line === 1 && /\0.\0/s.test(text.slice(0, 8))) throw refusal('');
    line += lineBreaksIn(text.replace(/\r$/, ''));
    return text;
  };
}

/** Every page but the last has at least `size` characters. */
export async function* pagesOf(stream: ByteStream, size: number): AsyncGenerator<Page> {
  const { name, chunks } = stream;
  const decode = decoderOf(stream);
  let pending = '';
  let isArray: boolean | undefined;
  for await (const chunk of chunks) {
    const text = decode(chunk);
    if (text) isArray ??= /^\s*\[\s*\{/.test(text);
    // A carriage return at the very end may be half of a pair.
    const end = Math.max(text.lastIndexOf('\n'), text.slice(0, -1).lastIndexOf('\r')) + 1;
    if (end && pending.length + end >= size) {
      yield { text: withNewlines(pending + text.slice(0, end)), last: false };
      pending = text.slice(end);
    } else pending += text;
    // A JSON array is often one line, and has a limit of its own.
    if (pending.length > size + MAX_ROW_LENGTH && (pending.length > MAX_TEXT_BYTES || !isArray))
      throw new InputError(`${name} has a line of over ${MAX_ROW_LENGTH} characters, which is the limit. Split it.`);
  }
  yield { text: withNewlines(pending + decode()), last: true };
}

/** The first item, and all of them still to be iterated. */
export async function peek<Item>(
  items: AsyncIterable<Item> | Iterable<Item>,
): Promise<[Item | undefined, AsyncGenerator<Item>]> {
  const rest = (async function* () {
    yield* items;
  })();
  const first = await rest.next();
  async function* all() {
    try {
      if (!first.done) yield first.value;
      yield* rest;
    } finally {
      await rest.return();
    }
  }
  return [first.done ? undefined : first.value, all()];
}
