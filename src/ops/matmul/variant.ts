// A matmul variant is one WGSL file and one of these objects. ../variants.ts registers it, and nothing else names it.

import type { DType, Tensor } from '../../autograd/tensor';
import { type MatmulChoice, type Tile, type Variant, variantNamed, variants } from '../../gpu/choice';
import type { Problem } from './problem';

export interface MatmulVariant extends Variant {
  /** The changes to its tile that `tune` tries. */
  tuning?: Tile[];
  /** The most rows, columns and k that it takes at once, if a binding's size is not its only limit. A power of 2. */
  longest?: number;
  /** The same for k alone, where that differs. */
  longestK?(k: number, result: DType): number;
  /** Whether it needs the activation to be a dispatch of its own. */
  leavesActivation?(result: Tensor): boolean;
  /** Whether it can add up a bias's gradient in the same dispatch. */
  sumsColumns?: boolean;
  launch(problem: Problem, tile: Tile, choice: MatmulChoice): void;
}

export function registerVariants(...added: MatmulVariant[]): void {
  for (const variant of added) variants.set(variant.name, variant);
}

export const matmulVariant = (name: string) => variantNamed(name) as MatmulVariant;

/** A table of tiles: the keys, with spaces between them, and a row of values for each tile. */
export const tilesOf = (keys: string, rows: number[][]): Tile[] =>
  rows.map((row) => Object.fromEntries(keys.split(' ').map((key, i) => [key, row[i]])));
