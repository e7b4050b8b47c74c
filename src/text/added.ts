// The tokens that a tokenizer has besides its vocabulary, and their ids. Four files can name them.

import type { z } from 'zod';
import {
  type Added,
  type Family,
  type Options,
  ROLES,
  type Role,
  type SpecialTokens,
  Token,
  USUAL_TOKENS,
} from './options';

export type Numbered = Added & { id: number };

export interface AddedSources {
  options: Options;
  /** special_tokens_map.json */
  map: z.output<typeof SpecialTokens>;
  /** added_tokens.json */
  ids: Record<string, number>;
  /** tokenizer.json's own. */
  written: Numbered[];
}

const extrasOf = (named: AddedSources['map']) =>
  named.extra_special_tokens?.length ? named.extra_special_tokens : named.additional_special_tokens;

/** `vocabulary` gives each piece's id. */
export function addedTokens(
  { options, map, ids, written }: AddedSources,
  family: Family,
  vocabulary: Map<string, number>,
) {
  // This field replaces the two older files.
  const { added_tokens_decoder: decoder } = options;
  const named = decoder ? options : { ...options, ...map };
  const ownExtras = [...(extrasOf(options) ?? []), ...((!decoder && map.extra_special_tokens) || [])];
  const extras = ownExtras.length || decoder ? ownExtras : (map.additional_special_tokens ?? []);
  const declared = new Set([...ROLES.map((role) => named[role]), ...ownExtras].map((token) => token?.content));
  const listed = new Map<number, Added>(
    decoder
      ? Object.entries(decoder).map(([id, token]) => [Number(id), token])
      : [
          ...Object.entries(ids).map(([content, id]): [number, Added] => [
            id,
            { content, special: declared.has(content) },
          ]),
          ...written.map((token): [number, Added] => [token.id, token]),
        ],
  );
  const roles: Partial<Record<Role, string>> = Object.fromEntries(
    ROLES.map((role) => [role, named[role] === undefined ? USUAL_TOKENS[family][role] : named[role]?.content]),
  );
  const ownRoles = Object.entries(named).flatMap(([key, value]) =>
    key.endsWith('_token') && !(key in roles) ? (Token.safeParse(value).data?.content ?? []) : [],
  );
  const inRoles = [...Object.values(roles).flatMap((content) => content ?? []), ...ownRoles];

  const tokens = new Map<string, Numbered>();
  let next = vocabulary.size;
  // The id that a file gives a token only sets its turn.
  const add = (token: Added) => {
    const id = tokens.get(token.content)?.id ?? vocabulary.get(token.content) ?? next++;
    const special = Boolean(token.special) || inRoles.includes(token.content);
    tokens.set(token.content, { normalized: !special, ...token, special, id });
  };
  if (family === 'written') written.forEach(add);
  for (const [, token] of [...listed].sort(([a], [b]) => a - b)) add(token);
  for (const content of [...inRoles, ...extras.map((token) => token.content)])
    if (!tokens.has(content)) add({ content, special: true });
  return { tokens: [...tokens.values()], roles };
}
