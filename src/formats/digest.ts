// A checksum of weights that is several times faster than SHA-256. It tells edited weights apart, but not forged ones.

import type { Values } from './stored';

const PRIME = 0x9e3779b1;

/** Every step is a bijection of its lane, so a change to any one value changes the result. */
export function checksum(values: Values): string {
  const floats = values instanceof Float32Array ? values : Float32Array.from(values);
  const words = new Int32Array(floats.buffer, floats.byteOffset, floats.length);
  const step = (lane: number, word: number) => Math.imul(((lane << 13) | (lane >>> 19)) ^ word, PRIME);
  let a = 1;
  let b = 2;
  let c = 3;
  let d = 4;
  let i = 0;
  for (const end = words.length - 3; i < end; i += 4) {
    a = step(a, words[i]);
    b = step(b, words[i + 1]);
    c = step(c, words[i + 2]);
    d = step(d, words[i + 3]);
  }
  for (; i < words.length; i++) a = step(a, words[i]);
  return `${a} ${b} ${c} ${d}`;
}
