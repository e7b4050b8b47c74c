// tokenizer_config.json and the files that add to it, read as transformers reads them.

import { z } from 'zod';
import { InputError } from '../errors';

export const Added = z.looseObject({
  content: z.string(),
  special: z.boolean().optional(),
  lstrip: z.boolean().optional(),
  rstrip: z.boolean().optional(),
  single_word: z.boolean().optional(),
});
export type Added = z.output<typeof Added>;

export const Token = z.union([z.string().transform((content): Added => ({ content })), Added]);
const Tokens = z.union([z.array(Token), z.record(z.string(), Token).transform(Object.values<Added>)]).nullish();
const absent = z
  .unknown()
  .refine((value) => !value || String(value) === '', 'versus does not implement this')
  .optional();

/** In the order in which those that the vocabulary lacks get ids. */
export const ROLES = [
  'bos_token',
  'eos_token',
  'unk_token',
  'sep_token',
  'pad_token',
  'cls_token',
  'mask_token',
] as const;
export type Role = (typeof ROLES)[number];

export const SpecialTokens = z.looseObject({
  ...(Object.fromEntries(ROLES.map((role) => [role, Token.nullish()])) as Record<
    Role,
    ReturnType<typeof Token.nullish>
  >),
  additional_special_tokens: Tokens,
  extra_special_tokens: Tokens,
});

export const Options = SpecialTokens.extend({
  tokenizer_class: z.string().nullish(),
  do_lower_case: z.boolean().optional(),
  strip_accents: z.boolean().nullish(),
  tokenize_chinese_chars: z.boolean().optional(),
  add_prefix_space: z.boolean().nullish(),
  add_bos_token: z.boolean().nullish(),
  add_eos_token: z.boolean().nullish(),
  unk_id: z.int().optional(),
  legacy: z.boolean().nullish(),
  model_input_names: z.array(z.string()).nullish(),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
  added_tokens_decoder: z.record(z.string(), Added).optional(),
  auto_map: absent,
  fast_tokenizer_files: absent,
  init_inputs: absent,
});
export type Options = z.output<typeof Options>;

/** `written` takes tokenizer.json as it is. The others build their own steps around its vocabulary. */
export type Family = 'bert' | 'roberta' | 'xlm-roberta' | 'gpt2' | 'llama' | 'xlnet' | 'written';

const CLASSES: [RegExp, Family][] = [
  [/^(Bert|DistilBert|Electra|MobileBert|SqueezeBert)Tokenizer$/, 'bert'],
  [/^RobertaTokenizer$/, 'roberta'],
  [/^GPT2Tokenizer$/, 'gpt2'],
  [/^XLNetTokenizer$/, 'xlnet'],
  [/^XLMRobertaTokenizer$/, 'xlm-roberta'],
  [/^LlamaTokenizer$/, 'llama'],
  [/^(PreTrainedTokenizer|TokenizersBackend|(T5|Camembert)Tokenizer)$/, 'written'],
];

/** By `model_type`, for a tokenizer that names no class. */
const USUAL_FAMILIES: Record<string, Family | undefined> = {
  bert: 'bert',
  distilbert: 'bert',
  roberta: 'roberta',
  'xlm-roberta': 'xlm-roberta',
  gpt2: 'gpt2',
  xlnet: 'xlnet',
};

/** `config` is the model's. */
export function familyOf(name: string, options: Options, config: Record<string, unknown>): Family | undefined {
  const className = options.tokenizer_class ?? config.tokenizer_class;
  if (!className) return USUAL_FAMILIES[String(config.model_type)];
  const family = CLASSES.find(([pattern]) => pattern.test(String(className).replace(/Fast$/, '')))?.[1];
  if (!family)
    throw new InputError(`${name}: tokenizer_class is ${JSON.stringify(className)}, which versus does not implement.`);
  return family;
}

const SENTENCE_MARKS = {
  bos_token: '<s>',
  eos_token: '</s>',
  unk_token: '<unk>',
  pad_token: '<pad>',
  mask_token: '<mask>',
};
const END = '<|endoftext|>';

export const USUAL_TOKENS: Record<Family, Partial<Record<Role, string>>> = {
  bert: { unk_token: '[UNK]', sep_token: '[SEP]', pad_token: '[PAD]', cls_token: '[CLS]', mask_token: '[MASK]' },
  roberta: { ...SENTENCE_MARKS, sep_token: '</s>', cls_token: '<s>' },
  'xlm-roberta': { ...SENTENCE_MARKS, sep_token: '</s>', cls_token: '<s>' },
  llama: { bos_token: '<s>', eos_token: '</s>', unk_token: '<unk>' },
  gpt2: { bos_token: END, eos_token: END, unk_token: END },
  xlnet: { ...SENTENCE_MARKS, sep_token: '<sep>', cls_token: '<cls>' },
  written: {},
};
