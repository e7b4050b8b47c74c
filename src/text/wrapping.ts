// Tells the line breaks that wrapping put inside a sentence from those that the writer meant.

import { quantile } from '../numbers';

const ENDS_SENTENCE = /[.!?…:。！？]["'”’)\]]*$/;
/** No sentence ends so. */
const ENDS_OPEN = /([,&]|\b(an?|the|than|and|or|but|of|to|with|from|my|our|its|their|your|as|vs\.?))$/;
const BULLET = /^([-*•+–·]|\d+[.)])\s/;
const [NARROWEST, WIDEST] = [40, 200];

/** A name such as "iPhone" does not. */
const startsLow = (line: string) => /^\p{Ll}(?!\p{Lu})/u.test(line);

/**
 * For each line, whether the next one continues it. `wrapped` says that most lines break off mid-sentence at about one
 * width, in which case a line also continues if it is full.
 */
export function continuations(given: string[]): { wrapped: boolean; continues: boolean[] } {
  const lines = given.map((line) => line.trim());
  const width = quantile([0, ...lines.filter(Boolean).map(({ length }) => length)], 0.95);
  const isFollowed = (i: number) => Boolean(lines[i] && lines[i + 1]) && !BULLET.test(lines[i + 1]);
  const isFull = (i: number) => lines[i].length + 1 + lines[i + 1].split(/\s/, 1)[0].length > width;
  const anyOpen = lines.some((line, i) => isFollowed(i) && ENDS_OPEN.test(line));
  // Where sentences start in lower case, as in many lists, that a line does says nothing.
  let cased = false;
  const breaksOff = lines.map((line, i) => {
    if (!i || !lines[i - 1] || ENDS_SENTENCE.test(lines[i - 1]) || !startsLow(line)) cased = !startsLow(line);
    if (!isFollowed(i)) return false;
    if (ENDS_OPEN.test(line)) return true;
    return (
      !ENDS_SENTENCE.test(line) && cased && startsLow(lines[i + 1]) && (line.length >= NARROWEST || BULLET.test(line))
    );
  });
  const followed = lines.flatMap((_, i) => (isFollowed(i) ? i : []));
  const cut = followed.filter(
    (i) => lines[i].length >= 0.6 * width && (breaksOff[i] || (anyOpen && isFull(i) && !ENDS_SENTENCE.test(lines[i]))),
  );
  const wrapped = width >= NARROWEST && width <= WIDEST && cut.length > 0 && 2 * cut.length >= followed.length;
  return { wrapped, continues: breaksOff.map((off, i) => off || (wrapped && isFollowed(i) && isFull(i))) };
}
