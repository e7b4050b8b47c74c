// What `tune` tries: the candidates for each kernel choice, and the cases that judge them.

import { isCpu } from '../gpu/adapter';
import { chooseKernels, type KernelChoice, matmulClass, type Variant, variants } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import { FORMS } from '../ops/matmul/matmul';
import { matmulVariant, tilesOf } from '../ops/matmul/variant';
import type { Case } from './case';
import { adamwCase } from './cases/adamw';
import { attentionCase } from './cases/attention';
import { addCase, geluCase } from './cases/elementwise';
import { forwardMatmul, type MatmulShape, modelShapes } from './cases/matmul';
import { crossEntropyCase, layerNormCase } from './cases/rows';

type Change = Partial<KernelChoice>;

export interface Search {
  name: string;
  precision: Precision;
  /** Small enough to check whole, with ragged edges. */
  ragged: Case[];
  timed: Case[];
  /** The second stage starts from the winner of the first, and so on. */
  stages: ((best: KernelChoice) => Change[])[];
  /** What to store of the winner. */
  keep(best: KernelChoice, tuned: KernelChoice): Change;
}

function matmulSearches(device: Device, precision: Precision): Search[] {
  const { matmul: usual } = device.kernels;
  const suits = ({ name, forCpu, matrices }: Variant) =>
    device.kernels.tiles[name] &&
    (!forCpu || isCpu(device.adapter)) &&
    (!matrices || (name === usual && precision === matrices));
  const names = [...variants.values()].filter(suits).map(({ name }) => name);
  const stages: Search['stages'] = [
    () => names.map((matmul) => ({ matmul })),
    // The usual variant may have lost only by its tile.
    ({ matmul: leader, tiles }) =>
      names
        .filter((matmul) => matmul === leader || matmul === usual)
        .flatMap((matmul) =>
          (matmulVariant(matmul).tuning ?? []).map((tile) => ({
            matmul,
            tiles: { ...tiles, [matmul]: { ...tiles[matmul], ...tile } },
          })),
        ),
    // Splitting K keeps a GPU busy.
    ({ matmul }) => (matmulVariant(matmul).forCpu ? [] : [1, 64, 132, 256, 512].map((busyGroups) => ({ busyGroups }))),
  ];
  return FORMS.flatMap((form) => {
    const shapes: MatmulShape[] = [...(form === 'tn' ? [] : [[32, 3072, 768] as const]), ...modelShapes(form)];
    // The first shape of each class stands for it.
    const classes = new Map(shapes.reverse().map((shape) => [matmulClass(form, precision, shape[0], shape[1]), shape]));
    return [...classes].map(([name, shape]) => ({
      name: `matmul.${name}`,
      precision,
      ragged: [forwardMatmul(form, [132, 68, 36])],
      timed: [forwardMatmul(form, shape)],
      stages,
      keep: ({ matmul, tiles, busyGroups }, { products }) => ({
        products: { ...products, [name]: { matmul, tiles, busyGroups } },
      }),
    }));
  });
}

export function searchesFor(device: Device): Search[] {
  const precision = device.resolve('auto');
  const { lanes, subgroup } = chooseKernels(device.adapter);
  const search = (name: string, ragged: Case[], timed: Case[], changes: Change[]): Search => ({
    name,
    precision,
    ragged,
    timed,
    stages: [() => changes],
    keep: (best) => Object.fromEntries(Object.keys(changes[0]).map((key) => [key, best[key as keyof KernelChoice]])),
  });
  const [tokens, heads] = [Array<number>(32).fill(34), { heads: 12, size: 64 }];
  const raggedAttention = attentionCase([3, 33], { heads: 1, size: 64 });
  const sizes = isCpu(device.adapter)
    ? [
        [lanes, 16],
        [lanes, 64],
        [lanes, 256],
        [4 * lanes, 64],
      ]
    : [
        [64, 4],
        [128, 2],
        [128, 4],
        [256, 1],
        [256, 2],
        [256, 4],
        [256, 8],
      ];
  const columnLanes = isCpu(device.adapter) ? [1] : [4, 8, 16, 32, 64];
  return [
    ...[...new Set(['f32', precision] as const)].flatMap((type) => matmulSearches(device, type)),
    search(
      'elementwise',
      [geluCase([65, 64], 'gelu')],
      // On a CPU driver, GELU and AdamW may have sizes of their own.
      isCpu(device.adapter) ? [addCase([1100, 3072])] : [geluCase([1100, 3072], 'gelu'), adamwCase([3072, 3072])],
      tilesOf('threads items', sizes),
    ),
    search(
      'columns',
      [layerNormCase([65, 64])],
      [layerNormCase([1100, 768])],
      columnLanes.map((count) => ({ columnLanes: count })),
    ),
    search(
      'rows',
      [layerNormCase([3, 772], { fused: true }), raggedAttention],
      // In about the proportions of a training step.
      [layerNormCase([2200, 768], { fused: true }), crossEntropyCase([8, 50_257]), attentionCase(tokens, heads)],
      [
        { lanes, subgroup },
        ...(isCpu(device.adapter) ? [] : [64, 128, 256]).map((count) => ({ lanes: count, subgroup: false })),
      ],
    ),
    search(
      'attention',
      [raggedAttention],
      [attentionCase(tokens, heads)],
      (subgroup ? [1, 2, 4, 8] : [1])
        .filter((count) => count <= lanes)
        .flatMap((headLanes) => [1, 2, 3].map((headRows) => ({ headLanes, headRows }))),
    ),
  ];
}
