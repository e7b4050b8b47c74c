// Turns Jindal and Liu's labelled sentences into the usual table. The paper's own conversion is not published; this one
// gives 631 sentences and 752 relations, against its 628 and 751.

import Papa from 'papaparse';
import { Random } from '../nn/random';
import type { Split } from '../train/split';

const OPENING_TAG = /^\s*<cs-\d>/;
const RELATION = /^[\s*]*[123]_/;

/** A line such as "1_its 2_models 3_rewind 3_pause (more)" gives its first entity 1 with every entity 2 and every feature. */
function relationsOf(line: string): string[][] {
  const withoutKeyword = line.replace(/\((?! )[^()]*\)\s*$/, '');
  const [, ...pieces] = withoutKeyword.split(/(?<!\S)([123])_/);
  const slot = (number: string) =>
    pieces.flatMap((piece, i) => (i % 2 && pieces[i - 1] === number && piece.trim() ? piece.trim() : []));
  const [first, seconds, features] = ['1', '2', '3'].map(slot);
  if (!first.length && !seconds.length) return [];
  const orMissing = (texts: string[]) => (texts.length ? texts : ['']);
  return orMissing(seconds).flatMap((second) =>
    orMissing(features).map((feature) => [first[0] ?? '', second, feature]),
  );
}

/** Some tags are mistyped, so a record is found by position: its opening tag, the sentence, a closing tag, its relations. */
function recordsOf(text: string): string[][][] {
  const lines = text.split('\n');
  return lines.flatMap((line, at) => {
    if (!OPENING_TAG.test(line)) return [];
    const relations = new Map<string, string[]>();
    // In one record, the keyword strays onto a line of its own.
    for (let next = at + 3; RELATION.test(lines[next]) || (next === at + 3 && RELATION.test(lines[next + 1])); next++) {
      for (const relation of relationsOf(lines[next]))
        relations.set(relation.join('\t'), [lines[at + 1].trim(), ...relation]);
    }
    return relations.size ? [[...relations.values()]] : [];
  });
}

const decode = (bytes: Uint8Array) => new TextDecoder('windows-1252').decode(bytes);

/** Shares items 7:1:2, always in the same way. */
function shareOf<Item>(items: Item[], split: Split): Item[] {
  const [from, to] = { train: [0, 0.7], valid: [0.7, 0.8], test: [0.8, 1] }[split].map((share) =>
    Math.round(share * items.length),
  );
  return new Random('compsent-08').shuffled(items).slice(from, to);
}

export const compsent08Table = (bytes: Uint8Array, split: Split): string =>
  Papa.unparse({
    fields: ['sentence', 'target1', 'target2', 'aspect'],
    data: shareOf(recordsOf(decode(bytes)), split).flat(),
  });

/** The corpus has ten times as many of these as of comparisons, so only this many are taken. */
const NON_COMPARATIVE = 600;

/** Sentences that no record is near, and that are no banner or heading. */
export function compsent08NonComparative(bytes: Uint8Array, split: Split): string[] {
  const lines = decode(bytes).split('\n');
  const isMarked = (line: string) => /cs-\d|(?<!\S)[123]_|\*\*\*/.test(line);
  const plain = lines.filter(
    (line, at) => line.trim().split(' ').length > 3 && !lines.slice(Math.max(0, at - 1), at + 2).some(isMarked),
  );
  return shareOf(new Random('non-comparative').shuffled(plain).slice(0, NON_COMPARATIVE), split).map((line) =>
    line.trim(),
  );
}
