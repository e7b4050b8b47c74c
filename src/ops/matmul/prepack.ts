// A variant may copy an operand into a layout of its own. A weight that is prepacked keeps those copies between matmuls.

import type { Tensor } from '../../autograd/tensor';
import type { Window } from './problem';

type Packs = NonNullable<Window['packs']>;

const prepacked = new WeakMap<Tensor, { version: number; packs: Packs }>();

export function prepack(weight: Tensor): void {
  if (!prepacked.has(weight)) prepacked.set(weight, { version: weight.storage.version, packs: new Map() });
}

/** Frees the copies. A write to the weight's buffer does so too. */
export function invalidate(weight: Tensor): void {
  for (const pack of prepacked.get(weight)?.packs.values() ?? []) pack.dispose();
  prepacked.delete(weight);
}

export function packsOf(weight: Tensor): Packs | undefined {
  const kept = prepacked.get(weight);
  if (!kept || kept.version === weight.storage.version) return kept?.packs;
  invalidate(weight);
  return undefined;
}

/** A prepacked weight is packed only once in each `layout`, and `pack` is then told to make it last. */
export function packedOnce<Pack extends { dispose(): void }>(
  window: Window,
  layout: unknown[],
  pack: (lasting: boolean) => Pack,
): Pack {
  const { matrix, kMajor, columns, packs: kept } = window;
  if (!kept) return pack(false);
  const key = [...layout, matrix.offset, matrix.shape[0], columns.first, columns.count, kMajor].join();
  if (!kept.has(key)) kept.set(key, pack(true));
  return kept.get(key) as Pack;
}
