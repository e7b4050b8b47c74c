// Turns users' text into the ids that the Python tokenizers library gives. Nothing in the text is ever a special token:
// callers ask for those by name, and put them in place themselves.

import { Tokenizer as Engine } from '@huggingface/tokenizers';
import { InputError } from '../errors';
import type { Folder } from '../formats/files';
import { range } from '../numbers';
import { define, type Options, readTokenizerFiles, type Step } from './definition';
import { type Normalize, normalizerOf, preTokenizerOf, withoutSpecialPieces } from './steps';

export type Special = 'cls_token' | 'sep_token' | 'mask_token' | 'eos_token';

const isVisible = (byte: number) => (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
const HIDDEN_BYTES = range(256).filter((byte) => !isVisible(byte));
/** How a byte-level vocabulary spells each byte: as itself if that is visible, and otherwise from U+0100 on. */
const BYTE_SPELLINGS = range(256).map((byte) =>
  String.fromCharCode(isVisible(byte) ? byte : 256 + HIDDEN_BYTES.indexOf(byte)),
);
/** Longer tokens exist, but their text can be spelled with shorter ones. */
const LONGEST_PREFIX = 32;

const NO_STEPS = { added_tokens: [], normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null };

function libraryNormalizer(step: Step): Normalize {
  const { normalizer } = new Engine({ ...NO_STEPS, model: { type: 'WordPiece', vocab: {} }, normalizer: step }, {});
  return (text) => normalizer?.normalize(text) ?? text;
}

export class Tokenizer {
  /** Whether every text has tokens that spell it exactly. */
  readonly byteLevel: boolean;
  private readonly engine: Engine;
  private readonly options: Options;
  private readonly added: Map<string, number>;

  /** `vocabularySize` is the model's. An id past it is an error. */
  static async load(folder: Folder, vocabularySize = Number.POSITIVE_INFINITY): Promise<Tokenizer> {
    return new Tokenizer(folder.name, await readTokenizerFiles(folder), vocabularySize);
  }

  private constructor(
    private readonly name: string,
    /** What to save beside a model, by file name. */
    readonly files: Map<string, string>,
    private readonly vocabularySize: number,
  ) {
    const { definition, options } = define(name, files);
    const { normalizer, pre_tokenizer, added_tokens } = definition;
    this.options = options;
    this.added = new Map(added_tokens.map(({ content, id }) => [content, id]));
    this.byteLevel = pre_tokenizer?.type === 'ByteLevel' && !normalizer;

    try {
      this.engine = new Engine(
        {
          ...definition,
          model: withoutSpecialPieces(definition),
          pre_tokenizer: pre_tokenizer && preTokenizerOf(pre_tokenizer, options),
          post_processor: null,
          added_tokens: added_tokens.filter(({ special }) => !special),
        },
        {},
      );
      if (this.engine.normalizer)
        this.engine.normalizer.normalize = normalizerOf(normalizer, options, libraryNormalizer);
    } catch (error) {
      throw new InputError(`The tokenizer of ${name} cannot be used: ${(error as Error).message}`);
    }
  }

  encode(text: string): number[] {
    return this.engine.encode(text.toWellFormed(), { add_special_tokens: false }).ids.map((id) => this.checked(id));
  }

  /** The text as the tokens spell it, with no space tidied away. An id that has no token spells nothing. */
  decode(ids: readonly number[]): string {
    const known = ids.filter((id) => this.engine.id_to_token(id) !== undefined);
    return known.length ? this.engine.decode(known, { clean_up_tokenization_spaces: false }) : '';
  }

  /** In a byte-level vocabulary, the ordinary tokens that these bytes continue with from `start`, and where each ends. */
  prefixes(bytes: Uint8Array, start: number): { id: number; end: number }[] {
    let spelling = '';
    return Array.from(bytes.subarray(start, start + LONGEST_PREFIX)).flatMap((byte, i) => {
      spelling += BYTE_SPELLINGS[byte];
      const id = this.engine.token_to_id(spelling);
      return id === undefined || this.added.has(spelling) ? [] : { id, end: start + i + 1 };
    });
  }

  /** The id of a special token. `usual` is its spelling unless tokenizer_config.json gives another. */
  special(role: Special, usual: string): number {
    const token = this.options[role] ?? usual;
    const id = this.added.get(token) ?? this.engine.token_to_id(token);
    if (id === undefined) throw new InputError(`The tokenizer of ${this.name} has no ${token} token.`);
    this.added.set(token, id);
    return this.checked(id);
  }

  private checked(id: number): number {
    if (id < this.vocabularySize) return id;
    throw new InputError(
      `The tokenizer of ${this.name} gives the id ${id}, but its model has ${this.vocabularySize} words. Use the model's own tokenizer.`,
    );
  }
}
