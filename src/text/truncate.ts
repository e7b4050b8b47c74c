import { findLoosely } from './phrases';
import type { Tokenizer } from './tokenizer';

/** The first mention's range of tokens. The tokenizer gives no offsets, so they are counted from what comes before. */
export function mentionOf(tokenizer: Tokenizer, text: string, phrase: string): [start: number, end: number][] {
  const found = findLoosely(text, phrase);
  const tokensBefore = (index: number) => tokenizer.encode(text.slice(0, index).trimEnd()).length;
  return found ? [[tokensBefore(found[0]), tokensBefore(found[1])]] : [];
}

/**
 * At most `room` of the text's tokens: those around the two phrases or, if the phrases are too far apart, half around
 * each. The phrases' order does not matter.
 */
export function keepAround(
  tokenizer: Tokenizer,
  text: string,
  phrases: (string | undefined)[],
  room: number,
): { ids: number[]; truncated: boolean } {
  const ids = tokenizer.encode(text);
  if (ids.length <= room) return { ids, truncated: false };
  const mentions = phrases
    .flatMap((phrase) => (phrase ? mentionOf(tokenizer, text, phrase) : []))
    .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const startFor = ([start, end]: number[], length: number, earliest = 0) =>
    Math.min(Math.max(Math.floor((start + end - length) / 2), earliest), ids.length - length);
  const both = mentions.length ? [mentions[0][0], Math.max(...mentions.map(([, end]) => end))] : [0, 0];
  if (mentions.length < 2 || both[1] - both[0] <= room)
    return { ids: ids.slice(startFor(both, room)).slice(0, room), truncated: true };

  const half = room >> 1;
  const first = Math.min(startFor(mentions[0], half), ids.length - room);
  const second = startFor(mentions[1], room - half, first + half);
  return { ids: [...ids.slice(first, first + half), ...ids.slice(second, second + room - half)], truncated: true };
}
