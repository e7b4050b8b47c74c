// The steps in which the JavaScript tokenizers library departs from the Python one.

import type { Definition, Step } from './definition';
import tables from './unicode.json';

export type Normalize = (text: string) => string;

/** The Python library's Unicode tables are older than JavaScript's. test/fixtures/make_unicode.py copies them. */
const classOf = (name: keyof typeof tables) => tables[name].replace(/\w+/g, '\\u{$&}').replaceAll(' ', '');
const [CONTROL, NONSPACING, MARKS] = (['control', 'nonspacing', 'marks'] as const).map(
  (name) => new RegExp(`[${classOf(name)}]`, 'gu'),
);
const DECOMPOSABLE = new RegExp(`[${classOf('decomposable')}]`, 'u');
const BERT_WORDS = `[^\\p{White_Space}${classOf('punctuation')}]+|[${classOf('punctuation')}]`;

const IDEOGRAPHS =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

/** A Unicode normal form that leaves alone the characters that the tables do not have. */
const normalForm =
  (form: string): Normalize =>
  (text) => {
    let [result, done] = ['', 0];
    for (const { 0: character, index } of text.matchAll(/\P{ASCII}/gu)) {
      if (DECOMPOSABLE.test(character) || character.normalize('NFKD') === character) continue;
      result += text.slice(done, index).normalize(form) + character;
      done = index + character.length;
    }
    return result + text.slice(done).normalize(form);
  };

/** JavaScript would lower a word's last sigma to ς. */
const withPlainSigma: Normalize = (text) => text.replaceAll('Σ', 'σ');

/**
 * SentencePiece's table of replacements: the size of a double-array trie over UTF-8, the trie, then the replacements,
 * each ended by a zero. The library takes NFKC for it.
 */
function precompiled(charsmap: string): Normalize {
  const bytes = Uint8Array.fromBase64(charsmap);
  const trieBytes = new DataView(bytes.buffer).getUint32(0, true);
  const [units, replacements] = [new Uint32Array(bytes.buffer, 4, trieBytes / 4), bytes.subarray(4 + trieBytes)];
  const children = (node: number) => node ^ ((units[node] >>> 10) << ((units[node] & 0x200) >>> 6));

  /** The replacement for the shortest key that the bytes start with. */
  function replacement(key: Uint8Array): string | undefined {
    let node = 0;
    for (const byte of key) {
      node = children(node) ^ byte;
      if (!byte || (units[node] & 0x800000ff) !== byte) return undefined;
      if (!(units[node] & 0x100)) continue;
      const start = units[children(node)] & 0x7fffffff;
      return decoder.decode(replacements.subarray(start, replacements.indexOf(0, start)));
    }
    return undefined;
  }

  const [encoder, decoder, graphemes] = [
    new TextEncoder(),
    new TextDecoder('utf-8', { ignoreBOM: true }),
    new Intl.Segmenter(),
  ];
  const replace = (grapheme: string) => {
    const key = encoder.encode(grapheme);
    return (
      (key.length < 6 ? replacement(key) : undefined) ??
      [...grapheme].map((one) => replacement(encoder.encode(one)) ?? one).join('')
    );
  };
  // Segmenting slows with a text's length, so it is done in runs that start at a space.
  return (text) =>
    text.replace(/ ?[^ ]{1,1024}/gsu, (run) =>
      Array.from(graphemes.segment(run), ({ segment }) => replace(segment)).join(''),
    );
}

/** `library` gives the library's own version of a step. */
export function normalizerOf(step: Step | null, library: (step: Step) => Normalize): Normalize {
  switch (step?.type) {
    case undefined:
      return (text) => text;
    case 'Sequence': {
      const steps = (step.normalizers as Step[]).map((inner) => normalizerOf(inner, library));
      return (text) => steps.reduce((result, normalize) => normalize(result), text);
    }
    case 'Precompiled':
      return step.precompiled_charsmap ? precompiled(String(step.precompiled_charsmap)) : (text) => text;
    case 'Lowercase':
      return (text) => withPlainSigma(text).toLowerCase();
    case 'NFC':
    case 'NFD':
    case 'NFKC':
    case 'NFKD':
      return normalForm(step.type);
    case 'StripAccents':
      return (text) => text.replace(MARKS, '');
    case 'BertNormalizer':
      return (given) => {
        let text = step.clean_text ? given.replace(CONTROL, '').replace(/\p{White_Space}/gu, ' ') : given;
        if (step.handle_chinese_chars) text = text.replace(IDEOGRAPHS, ' $& ');
        if (step.strip_accents ?? step.lowercase) text = normalForm('NFD')(text).replace(NONSPACING, '');
        return step.lowercase ? withPlainSigma(text).toLowerCase() : text;
      };
    default:
      return library(step as Step);
  }
}

export function preTokenizerOf(step: Step): Step {
  switch (step.type) {
    case 'Sequence':
      return { ...step, pretokenizers: (step.pretokenizers as Step[]).map(preTokenizerOf) };
    case 'BertPreTokenizer':
      return { type: 'Split', pattern: { Regex: BERT_WORDS }, behavior: 'Removed', invert: true };
    // JavaScript's own idea of white space is not quite Unicode's.
    case 'WhitespaceSplit':
      return { type: 'Split', pattern: { Regex: '\\p{White_Space}+' }, behavior: 'Removed', invert: false };
    default:
      return step;
  }
}

/** A Unigram vocabulary lists its special tokens as pieces, which text could match. No piece with a space in it ever does. */
export function withoutSpecialPieces({ model, added_tokens }: Definition): Definition['model'] {
  if (!Array.isArray(model.vocab)) return model;
  const special = new Set(added_tokens.filter((token) => token.special).map(({ id }) => id));
  return { ...model, vocab: model.vocab.map(([piece, score], id) => [special.has(id) ? ` ${piece}` : piece, score]) };
}
