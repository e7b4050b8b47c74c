// Turns users' text into the ids that the Python tokenizers library gives. Nothing in the text is ever a special token:
// callers ask for those by name, and put them in place themselves.

import { Tokenizer as Engine } from '@huggingface/tokenizers';
import { check, INDEX, listOf, rule, TEXT } from '../arguments';
import { InputError } from '../errors';
import { Fields, FOLDER, type Folder, readJson } from '../formats/files';
import { range } from '../numbers';
import { type Message, renderChat, templateOf } from './chat';
import {
  CHAT_TEMPLATE,
  type Defined,
  define,
  isByteLevel,
  readTokenizerFiles,
  type Step,
  TOKENIZER_RULES,
} from './definition';
import { type Frames, frame, framesOf, givesSegments } from './framing';
import { type Role, USUAL_TOKENS } from './options';
import { type Normalize, normalizerOf, preTokenizerOf, withoutSpecialPieces } from './steps';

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

/** Stands between texts in place of a special token, which the library is never given. */
const DIVIDER = { content: '\ufdd0divider\ufdd0', id: -1, normalized: false };

const ONE_OR_TWO = rule('one string or two', ({ length }: string[]) => length === 1 || length === 2);

export interface Framed {
  ids: number[];
  types?: number[];
  truncated: boolean;
}

export class Tokenizer {
  /** Whether every text has tokens that spell it exactly. */
  readonly byteLevel: boolean;
  private readonly engine: Engine;
  private readonly defined: Defined;
  private readonly added: Map<string, number>;
  private frames: Frames | undefined;

  /** `vocabularySize` is the model's, and an id past it is an error. `config` is by default the folder's config.json. */
  static async load(
    folder: Folder,
    vocabularySize = Number.POSITIVE_INFINITY,
    { config, rules = TOKENIZER_RULES }: { config?: Record<string, unknown>; rules?: number } = {},
  ): Promise<Tokenizer> {
    check('Tokenizer.load', 'the folder', folder, FOLDER);
    const source = config ? undefined : await folder.open('config.json');
    const model = config ?? (source ? await readJson(source, Fields) : {});
    // Asking a hub for a file takes time, and no encoder has a chat template.
    const files = await readTokenizerFiles(folder, !/bert|xlnet/.test(String(model.model_type)));
    return new Tokenizer(folder.name, files, vocabularySize, model, rules);
  }

  private constructor(
    private readonly name: string,
    /** What to save beside a model, by file name. */
    readonly files: Map<string, string>,
    private readonly vocabularySize: number,
    config: Record<string, unknown>,
    readonly rules: number,
  ) {
    this.defined = define(name, files, config, rules);
    const { definition } = this.defined;
    const { normalizer, pre_tokenizer, added_tokens } = definition;
    this.added = new Map(added_tokens.map(({ content, id }) => [content, id]));
    this.byteLevel = isByteLevel(definition) && !normalizer;

    try {
      this.engine = new Engine(
        {
          ...definition,
          model: withoutSpecialPieces(definition),
          pre_tokenizer: pre_tokenizer && preTokenizerOf(pre_tokenizer),
          post_processor: null,
          added_tokens: [...added_tokens.filter(({ special }) => !special), DIVIDER],
        },
        {},
      );
      if (this.engine.normalizer) this.engine.normalizer.normalize = normalizerOf(normalizer, libraryNormalizer);
    } catch (error) {
      throw new InputError(`The tokenizer of ${name} cannot be used: ${(error as Error).message}`);
    }
  }

  encode(text: string, ...unknown: never[]): number[] {
    check('encode', 'the text', text, TEXT);
    // An array's `map` passes an index too.
    if (unknown.length && typeof unknown[0] !== 'number')
      throw new InputError('encode takes one text and no options, and adds no special tokens.');
    return this.idsOf([text]);
  }

  /** As `encode`, for text that goes on from other text, and so gets no space before it. */
  continuation(text: string): number[] {
    check('continuation', 'the text', text, TEXT);
    return this.idsOf(['', text], [0]).slice(1);
  }

  /**
   * One text or a pair, with the special tokens that transformers puts around it, and any segment ids that it gives. Past
   * `maxLength` tokens, the longer text loses its end.
   */
  frame(texts: string | readonly string[], maxLength = Number.POSITIVE_INFINITY): Framed {
    check('frame', 'the texts', [texts].flat(), ONE_OR_TWO);
    const idOf = (role: Role) => this.special(role, USUAL_TOKENS.bert[role] ?? '<|endoftext|>');
    this.frames ??= framesOf(this.name, this.defined, this.files.has('tokenizer.json'), idOf);
    const { ids, types, truncated } = frame(
      this.frames,
      [texts].flat().map((text) => this.encode(text)),
      maxLength,
    );
    return { ids, types: givesSegments(this.defined) ? types : undefined, truncated };
  }

  get chatTemplate(): string | undefined {
    return templateOf(this.defined, this.files.get(CHAT_TEMPLATE));
  }

  /** A conversation in the model's chat template, up to where the assistant's reply starts. */
  chat(messages: readonly Message[]): number[] {
    if (!this.chatTemplate) throw new InputError(`${this.name} has no chat template.`);
    const { texts, specials } = renderChat(this.name, this.chatTemplate, this.defined, messages);
    return this.idsOf(texts, specials);
  }

  /** The text as the tokens spell it, with no space tidied away. An id that has no token spells nothing. */
  decode(ids: readonly number[]): string {
    check('decode', 'the ids', Array.from(ids), listOf(INDEX));
    const known = Array.from(ids).filter((id) => this.engine.id_to_token(id) !== undefined);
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

  /** The id of a special token. `usual` is its spelling unless the tokenizer's files give another. */
  special(role: Role, usual: string): number {
    const token = this.defined.roles[role] ?? usual;
    const id = this.added.get(token) ?? this.engine.token_to_id(token);
    if (id === undefined) throw new InputError(`The tokenizer of ${this.name} has no ${token} token.`);
    this.added.set(token, id);
    return this.checked(id);
  }

  private idsOf(texts: string[], between: number[] = []): number[] {
    const joined = texts.map((text) => text.toWellFormed().replaceAll(DIVIDER.content, ' ')).join(DIVIDER.content);
    const { ids } = this.engine.encode(joined, { add_special_tokens: false });
    let next = 0;
    return ids.map((id) => this.checked(id === DIVIDER.id ? between[next++] : id));
  }

  private checked(id: number): number {
    if (id < this.vocabularySize) return id;
    throw new InputError(
      `The tokenizer of ${this.name} gives the id ${id}, but its model has ${this.vocabularySize} words. Use the model's own tokenizer.`,
    );
  }
}
