// CORT's two inputs for a row: [CLS] sentence [SEP] t1 is [MASK] than t2 in aspect [SEP], and the same with t1 and t2
// swapped. XLNet has its [CLS] last.

import { InputError } from '../../errors';
import type { Architecture, Tokens } from '../../models/model';
import type { Tokenizer } from '../../text/tokenizer';
import { keepAround } from '../../text/truncate';
import type { Example } from '../../train/task';
import type { CortRow, Opinion } from './rows';

export interface Channel extends Tokens {
  /** The positions of [CLS] and [MASK]. */
  cls: number;
  mask: number;
}

export interface CortExample extends Example {
  primary: Channel;
  mirror: Channel;
  /** Whether the row gives its targets in sorted order. */
  sorted: boolean;
  label?: Opinion;
}

export function prompter(architecture: Architecture, tokenizer: Tokenizer): (row: CortRow) => CortExample {
  const { maxLength, pair } = architecture;
  if (!pair) throw new InputError('CORT needs an encoder: a BERT, RoBERTa or XLNet model.');
  const { specialTokens, secondType, lastClassType } = pair;
  const [cls, sep, mask] = (['cls_token', 'sep_token', 'mask_token'] as const).map((role) =>
    tokenizer.special(role, specialTokens[role]),
  );

  return ({ sentence, target1, target2, aspect, label, where = 'A row' }) => {
    const [t1, t2] = [target1 || 'others', target2 || 'others'];
    // The leading spaces give a target the same tokens in either place, and usually those that it has in the sentence.
    const prompts = [
      [t1, t2],
      [t2, t1],
    ].map(([first, second]) => ({
      before: tokenizer.encode(` ${first} is`),
      after: tokenizer.encode(` than ${second} in ${aspect || 'general'}`),
    }));
    const room = maxLength - 4 - Math.max(...prompts.map(({ before, after }) => before.length + after.length));
    if (room < 1)
      throw new InputError(
        `${where}: the targets and the aspect alone are longer than the model's ${maxLength} tokens. Shorten them.`,
      );
    const { ids: text, truncated } = keepAround(tokenizer, sentence, [target1, target2], room);

    const [primary, mirror] = prompts.map(({ before, after }): Channel => {
      const [first, second] = [
        [...text, sep],
        [...before, mask, ...after, sep],
      ];
      const [ids, types] = [
        [...first, ...second],
        [...first.map(() => 0), ...second.map(() => secondType)],
      ];
      const at = first.length + before.length;
      return lastClassType === undefined
        ? { ids: [cls, ...ids], types: [0, ...types], cls: 0, mask: at + 1 }
        : { ids: [...ids, cls], types: [...types, lastClassType], cls: ids.length, mask: at };
    });
    return {
      primary,
      mirror,
      sorted: t1 <= t2,
      label,
      tokens: primary.ids.length + mirror.ids.length,
      terms: 1,
      truncated,
    };
  };
}
