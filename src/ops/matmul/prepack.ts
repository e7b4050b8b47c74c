// A variant may copy an operand into a layout of its own. A weight that is prepacked keeps those copies between matmuls.

import type { Tensor } from '../../autograd/tensor';
import type { Window } from './problem';

type Packs = NonNullable<Window['packs']>;

const packs = new WeakMap<Tensor, Packs>();

export const packsOf = (weight: Tensor): Packs | undefined => packs.get(weight);

/** The weight must not change until `invalidate`. */
export function prepack(weight: Tensor): void {
  if (!packs.has(weight)) packs.set(weight, new Map());
}

export function invalidate(weight: Tensor): void {
  for (const pack of packs.get(weight)?.values() ?? []) pack.dispose();
  packs.delete(weight);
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
