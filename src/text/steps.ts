// The steps in which the JavaScript tokenizers library departs from the Python one.

import type { Definition, Step } from './definition';

export type Normalize = (text: string) => string;

/** Ideographs past the first plane, which BERT splits apart like the others. */
const RARE_IDEOGRAPHS = /[\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}]/gu;

/** JavaScript would lower a word's last sigma to ς. */
const withPlainSigma: Normalize = (text) => text.replaceAll('Σ', 'σ');

/**
 * SentencePiece's table of replacements: the size of a double-array trie over UTF-8, the trie, then the replacements,
 * each ended by a zero. The library takes NFKC for it.
 */
function precompiled(charsmap: string): Normalize {
  const bytes = Uint8Array.from(atob(charsmap), (character) => character.charCodeAt(0));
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
    case 'BertNormalizer': {
      const { lowercase, handle_chinese_chars } = step;
      const normalize = library({ ...step, strip_accents: step.strip_accents ?? lowercase });
      return (text) => {
        const spaced = handle_chinese_chars ? text.replace(RARE_IDEOGRAPHS, ' $& ') : text;
        return normalize(lowercase ? withPlainSigma(spaced) : spaced);
      };
    }
    default:
      return library(step as Step);
  }
}

export function preTokenizerOf(step: Step): Step {
  switch (step.type) {
    case 'Sequence':
      return { ...step, pretokenizers: (step.pretokenizers as Step[]).map(preTokenizerOf) };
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
