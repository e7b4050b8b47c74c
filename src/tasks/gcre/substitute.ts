// Gives a training sentence other sentences' targets and aspects, so that the model learns where an element stands and
// not what it is called.

import type { Random } from '../../nn/random';
import { type Edit, findPhrase, mentions, overlap, replaceSpans } from '../../text/phrases';
import type { GcreRow } from './rows';

/** How many rows are tried for a stand-in, since many have no element of the kind. */
const DRAWS = 32;

/** The elements that can be cut out: those that the sentence has once, and clear of the others. */
function elementsOf({ sentence, relations = [] }: GcreRow) {
  const texts = new Set(relations.flatMap(({ targets, aspect }) => [...targets, aspect].flatMap((text) => text ?? [])));
  const all = [...texts].flatMap((text) => [...mentions(sentence, text)].map((span) => ({ text, span })));
  return all
    .filter((one) => all.every((other) => other === one || (other.text !== one.text && !overlap(one.span, other.span))))
    .map(({ text, span }) => ({
      text,
      span,
      // What opens a sentence has its capital.
      kind: `${relations.some(({ aspect }) => aspect === text)} ${span[0] === 0}`,
    }));
}

/** Each of the row's elements is replaced, at this `chance`, by one of its kind from `rows`. */
export function substituted(row: GcreRow, rows: readonly GcreRow[], chance: number, random: Random): GcreRow {
  const edits = new Map<string | null, Edit>();
  for (const { text, span, kind } of elementsOf(row).filter(() => random.happens(chance))) {
    const taken = [row.sentence, ...[...edits.values()].map((edit) => edit.text)].join('\n');
    for (let draw = 0; draw < DRAWS && !edits.has(text); draw++) {
      const donor = rows[random.below(rows.length)];
      const fitting = elementsOf(donor).filter((other) => other.kind === kind && !findPhrase(taken, other.text));
      if (fitting.length)
        edits.set(text, { span, text: donor.sentence.slice(...fitting[random.below(fitting.length)].span) });
    }
  }
  const renamed = (text: string | null) => edits.get(text)?.text ?? text;
  return {
    ...row,
    sentence: replaceSpans(row.sentence, [...edits.values()]),
    relations: row.relations?.map(({ targets: [first, second], aspect }) => ({
      targets: [renamed(first), renamed(second)],
      aspect: renamed(aspect),
    })),
  };
}
