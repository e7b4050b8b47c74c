// Puts an encoder's special tokens around texts: [CLS] first [SEP] second [SEP], or for XLNet with [CLS] last.

import type { Framing } from '../models/model';
import type { Tokenizer } from '../text/tokenizer';

export function framer({ specialTokens, secondType, lastClassType }: Framing, tokenizer: Tokenizer) {
  const [cls, sep, mask] = (['cls_token', 'sep_token', 'mask_token'] as const).map((role) =>
    tokenizer.special(role, specialTokens[role]),
  );
  /** `cls` is the class token's position, and `start` that of the first text. */
  function frame(first: number[], second?: number[]) {
    const texts = second ? [first, second] : [first];
    const ids = texts.flatMap((text) => [...text, sep]);
    const types = texts.flatMap((text, i) => Array<number>(text.length + 1).fill(i && secondType));
    return lastClassType === undefined
      ? { ids: [cls, ...ids], types: [0, ...types], cls: 0, start: 1 }
      : { ids: [...ids, cls], types: [...types, lastClassType], cls: ids.length, start: 0 };
  }
  return { frame, sep, mask };
}
