// A tokenizer's files, and the tokenizer.json that they amount to in transformers.

import { z } from 'zod';
import { InputError } from '../errors';
import { type Folder, parseJson, readText } from '../formats/files';
import { addedTokens, type Numbered } from './added';
import { Added, type Family, familyOf, Options, ROLES, type Role, SpecialTokens } from './options';

/**
 * Under rules 1, by which the first release's runs were trained, tokenizer.json gives the added tokens, and every option that
 * tokenizer_config.json does not.
 */
export const TOKENIZER_RULES: number = 2;

const Step = z.looseObject({ type: z.string() });
export type Step = z.output<typeof Step>;

const Definition = z.looseObject({
  added_tokens: z.array(Added.extend({ id: z.int() })).default([]),
  normalizer: Step.nullable(),
  pre_tokenizer: Step.nullable(),
  post_processor: Step.nullish(),
  model: z.looseObject({ type: z.string().optional() }),
});
export type Definition = z.output<typeof Definition>;

const Ids = z.record(z.string(), z.int().nonnegative());

/** The first of these sets that is complete is used. */
const LAYOUTS = [['tokenizer.json'], ['vocab.txt'], ['vocab.json', 'merges.txt']];
export const CHAT_TEMPLATE = 'chat_template.jinja';
const OTHER_FILES = ['tokenizer_config.json', 'special_tokens_map.json', 'added_tokens.json'];

export async function readTokenizerFiles(folder: Folder, withChat: boolean): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const read = async (file: string) => {
    const source = await folder.open(file);
    return source && files.set(file, await readText(source));
  };
  for (const [first, second] of LAYOUTS) {
    if (!(await read(first))) continue;
    if (second && !(await read(second))) throw new InputError(`${folder.name} has ${first} but no ${second}.`);
    for (const file of OTHER_FILES) await read(file);
    if (withChat) await read(CHAT_TEMPLATE);
    return files;
  }
  throw new InputError(
    `${folder.name} has no tokenizer.json, vocab.txt or vocab.json. To make the first, load the tokenizer in transformers and call save_pretrained.`,
  );
}

const linesOf = (text: string) => text.replace(/\r?\n$/, '').split(/\r?\n/);

/** A step, or those of a sequence. */
export const stepsOf = (step?: Step | null): Step[] =>
  step?.type === 'Sequence'
    ? ((step.normalizers ?? step.pretokenizers ?? step.processors) as Step[]).flatMap(stepsOf)
    : step
      ? [step]
      : [];

export const isByteLevel = ({ pre_tokenizer }: Definition): boolean =>
  stepsOf(pre_tokenizer).some(({ type }) => type === 'ByteLevel');

const byteLevel = ({ model: { vocab, merges } }: Definition, options: Options) => ({
  normalizer: null,
  pre_tokenizer: { type: 'ByteLevel', add_prefix_space: options.add_prefix_space ?? false },
  model: { type: 'BPE', vocab, merges },
  decoder: { type: 'ByteLevel' },
});

const wordsOf = (prepend_scheme: string) => ({
  type: 'Sequence',
  pretokenizers: [{ type: 'WhitespaceSplit' }, { type: 'Metaspace', replacement: '▁', prepend_scheme }],
});

const precompiled = (normalizer: Step | null) => stepsOf(normalizer).filter(({ type }) => type === 'Precompiled');

/** Each class of tokenizer builds its steps from the options, whatever tokenizer.json has. */
const STEPS: Record<Family, (written: Definition, options: Options, unknown?: string) => Partial<Definition>> = {
  written: () => ({}),
  gpt2: byteLevel,
  roberta: byteLevel,
  bert: ({ model: { vocab } }, options, unk_token = '[UNK]') => ({
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: options.tokenize_chinese_chars ?? true,
      strip_accents: options.strip_accents,
      lowercase: options.do_lower_case ?? true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    model: { type: 'WordPiece', vocab, unk_token, continuing_subword_prefix: '##' },
    decoder: { type: 'WordPiece', prefix: '##', cleanup: false },
  }),
  xlnet: ({ model: { vocab }, normalizer }, options) => ({
    normalizer: {
      type: 'Sequence',
      normalizers: [
        ...['``', "''"].map((quote) => ({ type: 'Replace', pattern: { String: quote }, content: '"' })),
        ...['NFKD', 'StripAccents', ...(options.do_lower_case ? ['Lowercase'] : [])].map((type) => ({ type })),
        ...precompiled(normalizer),
      ],
    },
    pre_tokenizer: wordsOf('always'),
    model: { type: 'Unigram', vocab, unk_id: options.unk_id ?? 0 },
  }),
  'xlm-roberta': ({ model: { vocab }, normalizer }, options) => ({
    normalizer: precompiled(normalizer)[0] ?? null,
    pre_tokenizer: wordsOf(options.add_prefix_space === false ? 'never' : 'always'),
    model: { type: 'Unigram', vocab, unk_id: 3 },
  }),
  llama: ({ model: { vocab, merges } }, { add_prefix_space, legacy }) => ({
    normalizer: null,
    pre_tokenizer: {
      type: 'Metaspace',
      replacement: '▁',
      prepend_scheme: add_prefix_space === false ? 'never' : legacy ? 'always' : 'first',
    },
    model: { type: 'BPE', vocab, merges, fuse_unk: true, byte_fallback: true },
    decoder: {
      type: 'Sequence',
      decoders: [
        { type: 'Replace', pattern: { String: '▁' }, content: ' ' },
        { type: 'ByteFallback' },
        { type: 'Fuse' },
        { type: 'Strip', content: ' ', start: Number(add_prefix_space !== false), stop: 0 },
      ],
    },
  }),
};

const MODELS: Partial<Record<Family, string>> = {
  bert: 'WordPiece',
  roberta: 'BPE',
  gpt2: 'BPE',
  llama: 'BPE',
  xlnet: 'Unigram',
  'xlm-roberta': 'Unigram',
};

/** Rules 1 for the steps: they are as written, but for the options that are given. */
function overridden(step: Step | null, options: Options): Step | null {
  const { do_lower_case, strip_accents, tokenize_chinese_chars, add_prefix_space } = options;
  const given = {
    lowercase: do_lower_case,
    strip_accents,
    handle_chinese_chars: tokenize_chinese_chars,
    add_prefix_space,
  };
  const changes = Object.entries(given).filter(([key, value]) => typeof value === 'boolean' && key in Object(step));
  return step && { ...step, ...Object.fromEntries(changes) };
}

export interface Defined {
  family: Family;
  definition: Definition;
  options: Options;
  roles: Partial<Record<Role, string>>;
}

/** `config` is the model's. */
export function define(
  name: string,
  files: Map<string, string>,
  config: Record<string, unknown>,
  rules: number,
): Defined {
  const parse = <Schema extends z.ZodType>(file: string, schema: Schema) =>
    parseJson(files.get(file) ?? '{}', schema, `${name}/${file}`);
  const options = parse('tokenizer_config.json', Options);
  const [pieces, merges] = [files.get('vocab.txt'), files.get('merges.txt')];
  const bare = (model: Definition['model']) => ({ added_tokens: [], normalizer: null, pre_tokenizer: null, model });
  const written: Definition = files.has('tokenizer.json')
    ? parse('tokenizer.json', Definition)
    : merges === undefined
      ? bare({ type: 'WordPiece', vocab: Object.fromEntries(linesOf(pieces ?? '').map((piece, id) => [piece, id])) })
      : bare({
          type: 'BPE',
          vocab: parse('vocab.json', Ids),
          merges: linesOf(merges).filter((line) => line && !line.startsWith('#version')),
        });
  if (rules === 1 && files.has('tokenizer.json')) {
    const [normalizer, pre_tokenizer] = [written.normalizer, written.pre_tokenizer].map((step) =>
      overridden(step, options),
    );
    const roles = Object.fromEntries(ROLES.map((role) => [role, options[role]?.content]));
    return { family: 'written', definition: { ...written, normalizer, pre_tokenizer }, options, roles };
  }

  const { vocab, type } = written.model;
  const stated = rules === 1 ? undefined : familyOf(name, options, config);
  // Many byte-level models name Llama's class, and transformers then takes their files as written.
  const named = stated === 'llama' && isByteLevel(written) ? 'written' : stated;
  const family =
    files.has('tokenizer.json') || (named && named !== 'written')
      ? (named ?? 'written')
      : type === 'BPE'
        ? 'gpt2'
        : 'bert';
  if (type && type !== (MODELS[family] ?? type))
    throw new InputError(
      `${name} has a ${type} vocabulary, but its tokenizer_class or model_type needs ${MODELS[family]}.`,
    );
  const vocabulary = new Map<string, number>(
    Array.isArray(vocab) ? vocab.map(([piece], id) => [piece, id]) : Object.entries(Object(vocab)),
  );
  const sources = {
    options,
    map: parse('special_tokens_map.json', SpecialTokens),
    ids: parse('added_tokens.json', Ids),
    written: written.added_tokens as Numbered[],
  };
  const { tokens, roles } = addedTokens(sources, family, vocabulary);
  const whole = tokens.find(({ special, single_word }) => single_word && !special);
  if (whole)
    throw new InputError(
      `${name}: the added token ${JSON.stringify(whole.content)} has single_word, which versus does not implement.`,
    );
  return {
    family,
    definition: { ...written, ...STEPS[family](written, options, roles.unk_token), added_tokens: tokens },
    options,
    roles,
  };
}
