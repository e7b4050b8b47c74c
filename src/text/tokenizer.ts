// Turns users' text into the ids that the Python tokenizers library gives. Nothing in the text is ever a special token:
// callers ask for those by name, and put them in place themselves.

import { Tokenizer as Engine } from '@huggingface/tokenizers';
import { z } from 'zod';
import { InputError } from '../errors';
import { type Folder, parseJson, readText, required } from '../formats/files';

const Definition = z.looseObject({
  added_tokens: z
    .array(z.looseObject({ id: z.int(), content: z.string(), special: z.boolean().optional() }))
    .default([]),
  normalizer: z.looseObject({ type: z.string() }).nullable(),
  pre_tokenizer: z.looseObject({ type: z.string() }).nullable(),
});

const Token = z
  .union([z.string(), z.looseObject({ content: z.string() }).transform(({ content }) => content)])
  .nullish();
const Options = z.object({
  do_lower_case: z.boolean().optional(),
  strip_accents: z.boolean().nullish(),
  tokenize_chinese_chars: z.boolean().optional(),
  add_prefix_space: z.boolean().nullish(),
  cls_token: Token,
  sep_token: Token,
  mask_token: Token,
});

export type Special = 'cls_token' | 'sep_token' | 'mask_token';

/** Ideographs past the first plane, which BERT splits apart like the others. */
const RARE_IDEOGRAPHS = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

export class Tokenizer {
  private readonly engine: Engine;
  private readonly options: z.output<typeof Options>;
  private readonly added: Map<string, number>;
  private readonly repair: (text: string) => string = (text) => text;

  static async load(folder: Folder): Promise<Tokenizer> {
    const files = new Map([['tokenizer.json', await readText(await required(folder, 'tokenizer.json'))]]);
    const options = await folder.open('tokenizer_config.json');
    if (options) files.set('tokenizer_config.json', await readText(options));
    return new Tokenizer(folder.name, files);
  }

  private constructor(
    private readonly name: string,
    /** What to save beside a model, by file name. */
    readonly files: Map<string, string>,
  ) {
    const parse = <Schema extends z.ZodType>(file: string, schema: Schema) =>
      parseJson(files.get(file) ?? '{}', schema, `${name}/${file}`);
    const definition = parse('tokenizer.json', Definition);
    const { normalizer, pre_tokenizer, added_tokens } = definition;
    this.options = parse('tokenizer_config.json', Options);
    this.added = new Map(added_tokens.map(({ content, id }) => [content, id]));

    // As in transformers, tokenizer_config.json has the last word.
    if (pre_tokenizer?.type === 'ByteLevel')
      pre_tokenizer.add_prefix_space = this.options.add_prefix_space ?? pre_tokenizer.add_prefix_space;
    if (normalizer?.type === 'BertNormalizer') {
      normalizer.lowercase = this.options.do_lower_case ?? normalizer.lowercase;
      normalizer.strip_accents = this.options.strip_accents ?? normalizer.strip_accents ?? normalizer.lowercase;
      normalizer.handle_chinese_chars = this.options.tokenize_chinese_chars ?? normalizer.handle_chinese_chars;
      // The JavaScript library misses the rare ideographs, and lowers a word's last sigma to ς.
      this.repair = (text) => {
        const spaced = normalizer.handle_chinese_chars ? text.replace(RARE_IDEOGRAPHS, ' $& ') : text;
        return normalizer.lowercase ? spaced.replaceAll('Σ', 'σ') : spaced;
      };
    }
    try {
      this.engine = new Engine(
        { ...definition, post_processor: null, added_tokens: added_tokens.filter(({ special }) => !special) },
        {},
      );
    } catch (error) {
      throw new InputError(`${name}/tokenizer.json cannot be used: ${(error as Error).message}`);
    }
  }

  encode(text: string): number[] {
    return this.engine.encode(this.repair(text.toWellFormed()), { add_special_tokens: false }).ids;
  }

  /** The id of a special token. `usual` is its spelling unless tokenizer_config.json gives another. */
  special(role: Special, usual: string): number {
    const token = this.options[role] ?? usual;
    const id = this.added.get(token) ?? this.engine.token_to_id(token);
    if (id === undefined) throw new InputError(`The tokenizer of ${this.name} has no ${token} token.`);
    return id;
  }
}
