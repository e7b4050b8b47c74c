// What the encoder reads for a row. CORT reads [CLS] sentence [SEP] t1 is [MASK] than t2 in aspect [SEP], and the same with t1
// and t2 swapped. Fine-tuning has t1 [SEP] t2 [SEP] aspect in place of the prompt, and Multi-Stage reads the sentence alone.

import { check, oneOf, TEXT } from '../../arguments';
import { InputError } from '../../errors';
import type { Architecture, Tokens } from '../../models/model';
import { range } from '../../numbers';
import type { Tokenizer } from '../../text/tokenizer';
import { keepAround, mentionOf } from '../../text/truncate';
import type { Example } from '../../train/task';
import { framer } from '../frame';
import { type CortRow, OPINIONS, type Opinion } from './rows';
import { type CortSettings, designOf } from './settings';

export interface Channel extends Tokens {
  /** The positions of [CLS] and [MASK]. With no prompt, the second is the first. */
  cls: number;
  mask: number;
  /** For Multi-Stage, the positions of t1, t2 and the aspect in the sentence. */
  elements?: number[][];
}

export interface CortExample extends Example {
  primary: Channel;
  mirror?: Channel;
  /** Whether the row gives its targets in sorted order. */
  sorted: boolean;
  label?: Opinion;
}

const LABEL = oneOf(OPINIONS);

export function prompter(
  architecture: Architecture,
  tokenizer: Tokenizer,
  settings: CortSettings,
): (row: CortRow) => CortExample {
  const { maxLength, framing } = architecture;
  if (!framing) throw new InputError('CORT needs an encoder: a model such as BERT, RoBERTa or XLNet.');
  const { frame, sep, mask } = framer(framing, tokenizer);
  // The leading space gives a target the same tokens in either place, and usually those that it has in the sentence.
  const encode = (text: string) => tokenizer.encode(` ${text}`);

  function alone({ sentence, target1, target2, aspect }: CortRow) {
    const text = tokenizer.encode(sentence);
    const room = maxLength - 2;
    const { ids, types, cls, start } = frame(text.slice(0, room));
    const elements = [target1, target2, aspect].map((phrase) => {
      const [[first, end] = [0, 0]] = phrase ? mentionOf(tokenizer, sentence, phrase) : [];
      return range(Math.min(end, room) - first).map((i) => start + first + i);
    });
    return { channels: [{ ids, types, cls, mask: cls, elements }], truncated: text.length > room };
  }

  function prompted({ sentence, target1, target2, aspect, where = 'A row' }: CortRow, t1: string, t2: string) {
    const topic = aspect || 'general';
    const orders = [
      [t1, t2],
      [t2, t1],
    ].slice(0, designOf(settings).channels);
    const prompts = orders.map(([first, second]) =>
      settings.method === 'fine-tuning'
        ? [...encode(first), sep, ...encode(second), sep, ...encode(topic)]
        : [...encode(`${first} is`), mask, ...encode(`than ${second} in ${topic}`)],
    );
    const room = maxLength - 3 - Math.max(...prompts.map(({ length }) => length));
    if (room < 1)
      throw new InputError(
        `${where}: the targets and the aspect alone are longer than the model's ${maxLength} tokens. Shorten them.`,
      );
    const { ids: text, truncated } = keepAround(tokenizer, sentence, [target1, target2], room);
    const channels = prompts.map((prompt) => {
      const { ids, types, cls } = frame(text, prompt);
      return { ids, types, cls, mask: prompt.includes(mask) ? ids.indexOf(mask) : cls };
    });
    return { channels, truncated };
  }

  return (row) => {
    check('CORT', 'sentence', row.sentence, TEXT);
    for (const key of ['target1', 'target2', 'aspect'] as const) check('CORT', key, row[key] ?? '', TEXT);
    const misnamed = Object.keys(row).find((key) => /^(target|object)/i.test(key) && !/^target[12]$/.test(key));
    if (misnamed && !(row.target1 && row.target2))
      throw new InputError(`CORT: a row's targets are target1 and target2, not ${misnamed}.`);
    check('CORT', 'label', row.label ?? 'same', LABEL);
    const [t1, t2] = [row.target1 || 'others', row.target2 || 'others'];
    const { channels, truncated } = settings.method === 'multi-stage' ? alone(row) : prompted(row, t1, t2);
    const [primary, mirror] = [channels[0], channels.at(1)];
    const tokens = primary.ids.length + (mirror?.ids.length ?? 0);
    return { primary, mirror, sorted: t1 <= t2, label: row.label, tokens, terms: 1, truncated };
  };
}
