// What an encoder that labels words reads of a sentence. A word is stood for by its first token.

import { check, TEXT } from '../../arguments';
import { InputError } from '../../errors';
import type { Architecture, Tokens } from '../../models/model';
import type { TextSpan } from '../../text/phrases';
import type { Tokenizer } from '../../text/tokenizer';
import { framer } from '../frame';
import { wordsOf } from './tags';

export interface Worded extends Tokens {
  ids: number[];
  types: number[];
  words: TextSpan[];
  /** The positions of each word's first token, and of the class token. */
  starts: number[];
  cls: number;
  truncated: boolean;
}

export function wordEncoder({ framing, maxLength }: Architecture, tokenizer: Tokenizer, method: string) {
  if (!framing) throw new InputError(`The ${method} method needs an encoder: a model such as BERT, RoBERTa or XLNet.`);
  const { frame } = framer(framing, tokenizer);
  return (sentence: string): Worded => {
    check(method, 'sentence', sentence, TEXT);
    const [words, starts, text]: [TextSpan[], number[], number[]] = [[], [], []];
    let truncated = false;
    for (const [start, end] of wordsOf(sentence)) {
      const ids = tokenizer.encode(
        (/\S/.test(sentence[start - 1] ?? '') ? '' : ' ') + sentence.slice(start, Math.min(end, start + 256)),
      );
      truncated = text.length + ids.length > maxLength - 2;
      if (truncated) break;
      if (!ids.length) continue;
      words.push([start, end]);
      starts.push(text.length);
      text.push(...ids);
    }
    const { ids, types, start, cls } = frame(text);
    // A sentence with no word still needs a term, and its separator gives one.
    return {
      ids,
      types,
      words,
      starts: (words.length ? starts : [0]).map((position) => start + position),
      cls,
      truncated,
    };
  };
}
