// Text in and text out, around decoding.

import { check, FUNCTION, listOf, OBJECT, optional, rule } from '../arguments';
import { InputError } from '../errors';
import type { Message } from '../text/chat';
import { Detokenizer } from '../text/stream';
import type { Tokenizer } from '../text/tokenizer';
import type { Decoder } from './cache';
import type { Checkpoint } from './checkpoint';
import { type GenerateOptions, generate } from './decoding';
import { readGeneration } from './generation';

/** A text or its ids to continue, or a conversation to reply to. */
export type Prompt = string | readonly number[] | readonly Message[];

const isChat = (prompt: Prompt): prompt is readonly Message[] =>
  typeof prompt !== 'string' && typeof prompt[0] === 'object';

export interface WriteOptions extends Omit<GenerateOptions, 'endId' | 'onToken'> {
  /** Sees the text piece by piece, and the number of its prompt. Decoding waits for what it returns. */
  onText?: (text: string, prompt: number) => unknown;
}

const PROMPTS = listOf(
  rule('a string, or an array of ids or of messages', (prompt) => typeof prompt === 'string' || Array.isArray(prompt)),
);

export const endOf = (tokenizer: Tokenizer): number => tokenizer.special('eos_token', '<|endoftext|>');

export const promptIds = (tokenizer: Tokenizer, prompt: Prompt): number[] =>
  typeof prompt === 'string' ? tokenizer.frame(prompt).ids : isChat(prompt) ? tokenizer.chat(prompt) : [...prompt];

/** What follows each prompt, and whether the model ended that itself. */
export async function write(
  decoder: Decoder,
  tokenizer: Tokenizer,
  checkpoint: Checkpoint,
  prompts: readonly Prompt[],
  options: WriteOptions,
): Promise<{ text: string; ended: boolean }[]> {
  check('generate', 'the prompts', prompts, PROMPTS);
  check('generate', 'the options, with maxNewTokens,', options, OBJECT);
  const { onText, ...rest } = options;
  check('generate', 'onText', onText, optional(FUNCTION));
  const { eos_token_id: ends, bos_token_id: start } = await readGeneration(checkpoint);
  const starts = prompts
    .map((prompt) => promptIds(tokenizer, prompt))
    .map((ids) => (ids.length ? ids : [start ?? endOf(tokenizer)]));
  const { maxLength } = decoder.architecture;
  const long = starts.find(({ length }) => length > maxLength);
  if (long)
    throw new InputError(
      `A prompt has ${long.length} tokens, but ${checkpoint.folder.name} takes at most ${maxLength}. Shorten it.`,
    );

  const outputs = starts.map((ids, i) => ({
    text: '',
    stream: new Detokenizer(tokenizer, isChat(prompts[i]) ? [] : ids),
  }));
  const emit = (text: string, prompt: number) => {
    outputs[prompt].text += text;
    return text && onText?.(text, prompt);
  };
  const rows = await generate(decoder, starts, {
    endId: ends === undefined ? endOf(tokenizer) : (ends ?? []),
    ...rest,
    onToken: (id, prompt) => emit(outputs[prompt].stream.push(id), prompt),
  });
  for (const [prompt, { stream }] of outputs.entries()) await emit(stream.rest(), prompt);
  return rows.map(({ ended }, prompt) => ({ text: outputs[prompt].text, ended }));
}
