// Counter-based random numbers: a stream is named by its keys, so a resumed run can rebuild any of them from scratch.

import { check, FRACTION, INDEX, instanceOf, listOf, NUMBER, rule } from '../arguments';
import type { Dropout } from '../ops/combine';

/** Chris Wellons's lowbias32 integer hash. */
export function mix(value: number): number {
  let h = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  h = Math.imul(h ^ (h >>> 15), 0x846ca68b);
  return (h ^ (h >>> 16)) >>> 0;
}

const KEYS = listOf(rule('a string or a number', (key) => typeof key === 'string' || typeof key === 'number'));

export class Random {
  private readonly key: number;
  private counter = 0;

  constructor(...keys: (string | number)[]) {
    check('Random', 'the keys', keys, KEYS);
    this.key = [...keys.join(' ')].reduce((key, character) => mix(key + character.charCodeAt(0)), 1);
  }

  uint32(): number {
    return mix(mix(this.counter++) + this.key);
  }

  /** An integer from 0 to `count` - 1. */
  below(count: number): number {
    check('below', 'the count', count, INDEX);
    return Math.floor((this.uint32() / 2 ** 32) * count);
  }

  happens(chance: number): boolean {
    return this.uint32() < chance * 2 ** 32;
  }

  /** Values spread evenly around zero. */
  uniform(count: number, deviation = 1): Float32Array {
    check('uniform', 'the count', count, INDEX);
    check('uniform', 'the deviation', deviation, NUMBER);
    const values = new Float32Array(count);
    const step = (deviation * Math.sqrt(3)) / 2 ** 31;
    for (let i = 0; i < count; i++) values[i] = (this.uint32() | 0) * step;
    return values;
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const j = this.below(i + 1);
      [result[i], result[j]] = [result[j], result[i]];
    }
    return result;
  }

  dropout(rate: number): Dropout | undefined {
    check('dropout', 'the rate', rate, FRACTION);
    return rate ? { rate, key: this.uint32() } : undefined;
  }
}

export const RANDOM = instanceOf(Random, 'a Random');
