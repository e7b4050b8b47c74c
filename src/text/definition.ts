// A tokenizer's files, and the tokenizer.json that they amount to.

import { z } from 'zod';
import { InputError } from '../errors';
import { type Folder, parseJson, readText } from '../formats/files';

const Added = z.looseObject({ content: z.string(), special: z.boolean().optional() });
const Step = z.looseObject({ type: z.string() });
export type Step = z.output<typeof Step>;

const Definition = z.looseObject({
  added_tokens: z.array(Added.extend({ id: z.int() })).default([]),
  normalizer: Step.nullable(),
  pre_tokenizer: Step.nullable(),
  model: z.looseObject({ type: z.string().optional() }),
});
export type Definition = z.output<typeof Definition>;

const Token = z.union([z.string(), Added.transform(({ content }) => content)]).nullish();
const Options = z.object({
  do_lower_case: z.boolean().optional(),
  strip_accents: z.boolean().nullish(),
  tokenize_chinese_chars: z.boolean().optional(),
  add_prefix_space: z.boolean().nullish(),
  added_tokens_decoder: z.record(z.string(), Added).default({}),
  cls_token: Token,
  sep_token: Token,
  mask_token: Token,
  eos_token: Token,
  unk_token: Token,
});
export type Options = z.output<typeof Options>;

const Ids = z.record(z.string(), z.int().nonnegative());

/** The first of these sets that is complete is used. */
const LAYOUTS = [
  ['tokenizer.json'],
  ['vocab.txt', 'added_tokens.json?'],
  ['vocab.json', 'merges.txt', 'added_tokens.json?'],
];

export async function readTokenizerFiles(folder: Folder): Promise<Map<string, string>> {
  for (const layout of LAYOUTS) {
    if (!(await folder.open(layout[0]))) continue;
    const files = new Map<string, string>();
    for (const entry of [...layout, 'tokenizer_config.json?']) {
      const file = entry.replace('?', '');
      const source = await folder.open(file);
      if (source) files.set(file, await readText(source));
      else if (file === entry) throw new InputError(`${folder.name} has ${layout[0]} but no ${file}.`);
    }
    return files;
  }
  throw new InputError(
    `${folder.name} has no tokenizer.json, vocab.txt or vocab.json. To make the first, load the tokenizer in transformers and call save_pretrained.`,
  );
}

const linesOf = (text: string) => text.replace(/\r?\n$/, '').split(/\r?\n/);

function wordPiece(vocabulary: string, { unk_token }: Options) {
  const vocab = Object.fromEntries(linesOf(vocabulary).map((token, id) => [token, id]));
  return {
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: true,
      strip_accents: null,
      lowercase: true,
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    model: { type: 'WordPiece', vocab, unk_token: unk_token ?? '[UNK]', continuing_subword_prefix: '##' },
    decoder: null,
  };
}

function byteLevel(vocab: Record<string, number>, merges: string) {
  return {
    normalizer: null,
    pre_tokenizer: { type: 'ByteLevel', add_prefix_space: false },
    model: { type: 'BPE', vocab, merges: linesOf(merges).filter((line) => line && !line.startsWith('#version')) },
    decoder: { type: 'ByteLevel' },
  };
}

export function define(name: string, files: Map<string, string>): { definition: Definition; options: Options } {
  const parse = <Schema extends z.ZodType>(file: string, schema: Schema) =>
    parseJson(files.get(file) ?? '{}', schema, `${name}/${file}`);
  const options = parse('tokenizer_config.json', Options);
  if (files.has('tokenizer.json')) return { definition: parse('tokenizer.json', Definition), options };

  const vocabulary = files.get('vocab.txt');
  const added = new Map<number, z.output<typeof Added>>([
    ...Object.entries(parse('added_tokens.json', Ids)).map(([content, id]) => [id, { content }] as const),
    ...Object.entries(options.added_tokens_decoder).map(([id, token]) => [Number(id), token] as const),
  ]);
  const steps =
    vocabulary === undefined
      ? byteLevel(parse('vocab.json', Ids), files.get('merges.txt') ?? '')
      : wordPiece(vocabulary, options);
  return { definition: { ...steps, added_tokens: [...added].map(([id, token]) => ({ ...token, id })) }, options };
}
