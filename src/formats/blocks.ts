// Turns a stream of bytes into blocks of whole lines, so that a file of any size is read in constant memory.

import { InputError } from '../errors';
import { decoderFor } from './files';

export interface ByteStream {
  /** What messages call it. */
  name: string;
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface Block {
  text: string;
  last: boolean;
}

/** In characters. */
export const MAX_ROW_LENGTH = 2 ** 24;

/** A carriage return on its own ends a line too. It becomes a newline, so every character keeps its index. */
const withNewlines = (text: string) => text.replace(/\r(?!\n)/g, '\n');

/** Every block but the last has at least `size` characters. */
export async function* blocksOf({ name, chunks }: ByteStream, size: number): AsyncGenerator<Block> {
  const decode = decoderFor(name);
  let pending = '';
  for await (const chunk of chunks) {
    const text = decode(chunk, true);
    // A carriage return at the very end may be half of a pair.
    const end = Math.max(text.lastIndexOf('\n'), text.slice(0, -1).lastIndexOf('\r')) + 1;
    if (end && pending.length + end >= size) {
      yield { text: withNewlines(pending + text.slice(0, end)), last: false };
      pending = text.slice(end);
    } else pending += text;
    if (pending.length > size + MAX_ROW_LENGTH)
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
