// Which kernel variants and tile sizes an adapter gets. A run stores its choice, because the bits depend on it.

import { z } from 'zod';
import { type Capabilities, isCpu, subgroupLanes } from './adapter';

const size = z.int().positive();

/** The settings of a variant's kernel. */
export type Tile = Record<string, number>;

/** What choosing needs to know of a matmul variant. ops/matmul/variant.ts has the rest. */
export interface Variant {
  name: string;
  /** The default, or undefined if the adapter cannot run the variant. */
  tileFor(adapter: Capabilities): Tile | undefined;
  /** It is the default, and is tuned, only on a CPU driver. */
  forCpu?: boolean;
  /**
   * The type of its subgroup matrices' operands. It is then used only once it has passed its trial and, if that is f16, only for
   * matmuls with an f16 operand.
   */
  matrices?: 'f16' | 'f32';
}

/** By name, in order of preference. */
export const variants = new Map<string, Variant>();

export const variantNamed = (name: string): Variant => variants.get(name) as Variant;

/** The one that runs anywhere, at any precision. */
export const portableVariant = (): string =>
  [...variants.values()].find(({ forCpu, matrices }) => !forCpu && !matrices)?.name ?? '';

/** The one on subgroup matrices, if the adapter has any. */
export const matrixVariant = ({ tiles }: KernelChoice): string | undefined =>
  [...variants.values()].find(({ name, matrices }) => matrices && tiles[name])?.name;

export const usesTensorCores = ({ matmul }: MatmulChoice): boolean => variantNamed(matmul).matrices === 'f16';

const MatmulChoice = z.object({
  matmul: z.string().refine((name) => variants.has(name)),
  /** By variant. */
  tiles: z.record(z.string(), z.record(z.string(), size).optional()),
  /** A matmul with fewer output tiles than this splits K. The name is that of format 1. */
  busyGroups: size,
});
export type MatmulChoice = z.output<typeof MatmulChoice>;

export const KernelChoice = MatmulChoice.extend({
  /** What the tuner chose in place of the above, by `matmulClass`. */
  products: z.record(z.string(), MatmulChoice).default({}),
  /** The attention variant to prefer. */
  attention: z.string().optional(),
  /** Workgroup size of the kernels that give a row to a workgroup. */
  lanes: size,
  /** Whether such a workgroup is exactly one subgroup, and so needs no barriers. */
  subgroup: z.boolean(),
  /** Workgroup size of the elementwise kernels, and how many vectors each of their invocations takes. */
  threads: size,
  items: size,
  /** Invocations that share one token's head in attention. */
  headLanes: size,
  /** The tokens whose heads an invocation holds, and whether the others' pass through workgroup memory. */
  headRows: size.default(1),
  stagesHeads: z.boolean().default(false),
  /** Invocations that share one column in a column sum. */
  columnLanes: size,
});
export type KernelChoice = z.output<typeof KernelChoice>;

/** A stored choice, unless one of its tiles lacks a setting that its kernel has now. */
export function usableChoice(stored: unknown, { tiles: usual }: KernelChoice): KernelChoice | undefined {
  const choice = KernelChoice.safeParse(stored).data;
  const isWhole = ({ tiles }: MatmulChoice) =>
    Object.entries(tiles).every(([name, tile]) => !tile || Object.keys(usual[name] ?? {}).every((key) => key in tile));
  return choice && [choice, ...Object.values(choice.products)].every(isWhole) ? choice : undefined;
}

/** Matmuls that want the same tile: `short` ones have few rows, and `narrow` ones few outputs to share out. */
export function matmulClass(form: string, precision: string, m: number, n: number): string {
  return `${form} ${precision} ${m <= 128 ? 'short' : m * n <= 2 ** 20 ? 'narrow' : 'wide'}`;
}

/** `cpu` picks the style of the kernels. Either style is correct on any adapter. */
export function chooseKernels(adapter: Capabilities, cpu = isCpu(adapter)): KernelChoice {
  const all = [...variants.values()];
  const tiles = Object.fromEntries(all.map((variant) => [variant.name, variant.tileFor(adapter)]));
  const width = subgroupLanes(adapter);
  const lanes = width ?? 64;
  const matmul = all.find(({ name, forCpu }) => cpu && forCpu && tiles[name])?.name ?? portableVariant();
  const style = cpu
    ? { busyGroups: 1, threads: lanes, items: 64, headLanes: 1, headRows: 3, stagesHeads: false, columnLanes: 1 }
    : {
        busyGroups: 132,
        threads: 256,
        items: 2,
        headLanes: width ? 4 : 1,
        headRows: width ? 2 : 1,
        stagesHeads: true,
        columnLanes: 32,
      };
  return { matmul, tiles, products: {}, lanes, subgroup: width !== undefined, ...style };
}
