// Reviews as the models should read them: no HTML, no wrapping, and single spaces. Every place leads back to the original.

import { decodeHTMLStrict } from 'entities/decode';
import type { TextSpan } from './phrases';
import { continuations } from './wrapping';

export interface Plain {
  /** A line break in it ends a sentence. */
  text: string;
  /** The part of the original that a span of `text` came from. */
  source(span: TextSpan): TextSpan;
}

// Only these are taken for tags, so that "List<String>" and "<3" stay.
const BLOCKS =
  'p|div|li|ul|ol|d[ltd]|h[1-6]|hr|t[rdh]|table|thead|tbody|blockquote|pre|html|head|title|body|section|article|header|footer|figure|figcaption|center';
const INLINES =
  'a|b|i|u|s|em|strong|span|font|small|big|sub|sup|code|tt|mark|img|strike|del|ins|abbr|cite|wbr|meta|link|input|video|o:p';
const TAG = new RegExp(`</?(?:(br)|(${BLOCKS})|${INLINES})(?:\\s+(?:[\\w:-]+=[^<>]{0,2000}|hidden)|\\s*/?)>`, 'gi');
const UNSEEN = /<!--(?:(?!<!--).)*?-->|<!doctype[^<>]*>|<(script|style)\b[^<>]*>(?:(?!<\1).)*?<\/\1>/gis;
/** Text that was escaped twice is common. */
const ENTITY = /&(?:amp;)?(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,30});/gi;

function replaced({ text, source }: Plain, pattern: RegExp, replace: (match: RegExpExecArray) => string): Plain {
  const edits: { from: TextSpan; to: TextSpan }[] = [];
  let [result, done] = ['', 0];
  for (const match of text.matchAll(pattern)) {
    const replacement = replace(match);
    if (replacement === match[0]) continue;
    result += text.slice(done, match.index) + replacement;
    done = match.index + match[0].length;
    edits.push({ from: [match.index, done], to: [result.length - replacement.length, result.length] });
  }
  /** Where the character at `index` came from. */
  const sourceOf = (index: number): TextSpan => {
    let [low, high] = [0, edits.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (edits[middle].to[0] <= index) low = middle + 1;
      else high = middle;
    }
    const { from, to } = edits[low - 1] ?? { from: [0, 0], to: [0, 0] };
    return index < to[1] ? from : [from[1] + index - to[1], from[1] + index - to[1] + 1];
  };
  return {
    text: result + text.slice(done),
    source: ([start, end]) => source([sourceOf(start)[0], sourceOf(end - 1)[1]]),
  };
}

export function plainOf(text: string): Plain {
  let plain: Plain = { text, source: (span) => span };
  plain = replaced(plain, ENTITY, ([entity]) => decodeHTMLStrict(entity.replace(/^&amp;(?=.)/i, '&')));
  plain = replaced(plain, UNSEEN, () => '');
  // Among paragraphs of HTML, a line break is a space.
  if (/<\/(p|div)>/i.test(plain.text)) plain = replaced(plain, /[\r\n]+/g, () => ' ');
  plain = replaced(plain, TAG, ([, lineBreak, block]) => (lineBreak ? '\n' : block ? '\n\n' : ''));
  const { continues } = continuations(plain.text.split(/\r\n?|\n/));
  let line = 0;
  plain = replaced(plain, /\r\n?|\n/g, () => (continues[line++] ? ' ' : '\n'));
  plain = replaced(plain, /[\u00ad\u200b\ufeff]+/g, () => '');
  return replaced(plain, /[^\S\n]{2,}|[^\S\n ]/g, () => ' ');
}
