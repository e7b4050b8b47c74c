// A conversation as a model's chat template spells it. Only the template's own special tokens count as such.

import { Template } from '@huggingface/jinja';
import { check, listOf, rule } from '../arguments';
import { InputError } from '../errors';
import type { Numbered } from './added';
import type { Defined } from './definition';

export interface Message {
  role: string;
  content: string;
}

const MESSAGES = listOf(
  rule(
    '{ role, content }',
    (message: Message) => typeof message?.role === 'string' && typeof message.content === 'string',
  ),
);

/** A noncharacter, which breaks up a special token in a message until the template's own have been found. */
const BREAK = '\ufdd0';

export function templateOf({ options: { chat_template: stated } }: Defined, file?: string): string | undefined {
  return (
    file ?? (Array.isArray(stated) ? stated.find(({ name }) => name === 'default')?.template : (stated ?? undefined))
  );
}

function patternOf({ content, lstrip, rstrip }: Numbered): string {
  return `${lstrip ? '\\s*' : ''}${RegExp.escape(content)}${rstrip ? '\\s*' : ''}`;
}

/** Texts, and between them the special tokens' ids. It ends where the assistant's reply starts. */
export function renderChat(
  name: string,
  template: string,
  { definition, roles }: Defined,
  messages: readonly Message[],
) {
  check('chat', 'the messages', messages, MESSAGES);
  const specials = definition.added_tokens.filter(({ special }) => special) as Numbered[];
  specials.sort((a, b) => b.content.length - a.content.length);
  const pattern = new RegExp(`(${specials.map(patternOf).join('|') || '(?!)'})`);
  const broken = (text: string) =>
    specials.reduce((rest, { content }) => rest.replaceAll(content, () => content[0] + BREAK + content.slice(1)), text);
  let rendered: string;
  try {
    rendered = new Template(template).render({
      ...roles,
      messages: messages.map(({ role, content }) => ({ role: broken(role), content: broken(content) })),
      add_generation_prompt: true,
    });
  } catch (error) {
    throw new InputError(`The chat template of ${name} failed: ${(error as Error).message}`);
  }
  const parts = rendered.split(pattern);
  const idOf = (found: string) => specials.find(({ content }) => found.includes(content))?.id as number;
  return {
    texts: parts.filter((_, i) => i % 2 === 0).map((text) => text.replaceAll(BREAK, '')),
    specials: parts.filter((_, i) => i % 2).map(idOf),
  };
}
