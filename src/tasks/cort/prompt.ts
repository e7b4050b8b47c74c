// CORT's two inputs for a row: [CLS] sentence [SEP] t1 is [MASK] than t2 in aspect [SEP], and the same with t1 and t2 swapped.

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
  const { maxLength, specialTokens, secondType } = architecture;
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
      const first = [cls, ...text, sep];
      const ids = [...first, ...before, mask, ...after, sep];
      return {
        ids,
        types: ids.map((_, i) => (i < first.length ? 0 : secondType)),
        cls: 0,
        mask: first.length + before.length,
      };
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
