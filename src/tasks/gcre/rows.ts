import type { ByteSource } from '../../formats/files';
import { Random } from '../../nn/random';
import { range } from '../../numbers';
import type { ReadOptions } from '../../train/task';
import { element, type SentenceRow, usualColumns } from '../columns';
import { readColumns } from '../table';

/** A missing element is null. */
export interface Relation {
  targets: [string | null, string | null];
  aspect: string | null;
}

export interface GcreRow extends SentenceRow {
  relations?: Relation[];
}

/** Equal for relations that differ only in letter case or in the order of their targets. */
export function relationKey({ targets, aspect }: Relation): string {
  const fold = (text: string | null) => text?.toLowerCase() ?? '';
  return JSON.stringify([...targets.map(fold).sort(), fold(aspect)]);
}

/** Keeps the first of each set of equal relations. */
export function distinct<R extends Relation>(relations: R[]): R[] {
  const seen = new Set<string>();
  return relations.filter((relation) => seen.size < seen.add(relationKey(relation)).size);
}

/** Labelled rows are grouped by sentence. One that names no target adds a sentence with no relation. */
export async function readGcreRows(source: ByteSource, options: ReadOptions): Promise<GcreRow[]> {
  if (!options.labelled)
    return (await readColumns(source, usualColumns(['sentence']), options)).map(({ origin, cells }) => ({
      ...origin,
      sentence: cells.sentence,
    }));
  const groups = new Map<string, GcreRow & { relations: Relation[] }>();
  for (const { origin, cells } of await readColumns(
    source,
    usualColumns(['sentence', 'target1', 'target2', 'aspect']),
    options,
  )) {
    const [first, second, aspect] = [cells.target1, cells.target2, cells.aspect].map((cell) => element(cell) ?? null);
    const group = groups.get(cells.sentence) ?? { ...origin, sentence: cells.sentence, relations: [] };
    if (first || second) group.relations.push({ targets: [first, second], aspect });
    groups.set(cells.sentence, group);
  }
  return [...groups.values()].map((group) => ({ ...group, relations: distinct(group.relations) }));
}

/** The paper's augmentation: `count` more rows, each two sentences joined, with the relations of both. */
export function joinedPairs(rows: GcreRow[], count: number, seed: number): GcreRow[] {
  const random = new Random(seed, 'pairs');
  return range(rows.length > 1 ? count : 0).map(() => {
    const first = random.below(rows.length);
    const pair = [rows[first], rows[(first + 1 + random.below(rows.length - 1)) % rows.length]];
    return {
      sentence: pair.map(({ sentence }) => sentence).join(' '),
      relations: distinct(pair.flatMap(({ relations }) => relations ?? [])),
    };
  });
}
