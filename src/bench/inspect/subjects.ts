// What `inspect` compiles: the pipelines that benchmarks launch, or a user's own WGSL.

import sources from 'versus:kernels';
import { InputError } from '../../errors';
import { pinnedSubgroupSize } from '../../gpu/adapter';
import { matrixVariant, portableVariant, variantNamed } from '../../gpu/choice';
import { declare } from '../../gpu/declare';
import type { Device, Precision } from '../../gpu/device';
import { link } from '../../gpu/link';
import { expand, type Line, type Settings } from '../../gpu/template';
import { type Benchmark, precisionWith } from '../benchmark';

export interface Subject {
  /** The benchmark's, or the file's. */
  name: string;
  precision: Precision;
  variant: string;
  /** The file in kernels/, or the entry point in a user's file. */
  kernel: string;
  settings: Settings;
  code: string;
  /** Where each line of `code` came from. */
  lines: Line[];
  entryPoint?: string;
  layout?: GPUBindGroupLayout;
}

export interface Selection {
  filter: string;
  shape?: number[];
  precision?: Precision;
  variant?: string;
}

/** The first layer and the last differ from the others in what they launch. */
const LAYERS = 3;
/** Mesa's stand-in for a GPU has 4 GiB of addresses, and corrupts its heap when they run out. */
const VOCABULARY = 2 ** 16;

/** The variants and their precisions. By default, the portable one in f32, and any on subgroup matrices in their own type. */
function variantsOf({ kernels }: Device, { precision, variant }: Selection): [string, Precision][] {
  const own = (name: string) => variantNamed(name).matrices ?? 'f32';
  if (variant) return [[variant, precision ?? own(variant)]];
  const usual = [portableVariant(), matrixVariant(kernels) ?? []]
    .flat()
    .map((name): [string, Precision] => [name, own(name)]);
  const chosen = usual.filter(([, type]) => !precision || type === precision);
  return chosen.length ? chosen : [[portableVariant(), 'f16']];
}

/** Each distinct pipeline of each benchmark. */
export async function benchmarkSubjects(device: Device, benchmarks: Benchmark[], selection: Selection) {
  const subjects = new Map<string, Subject>();
  for (const benchmark of benchmarks) {
    const shapes = selection.shape ? [selection.shape] : benchmark.shapes(device).slice(0, benchmark.modelShapes ?? 1);
    for (const [name, precision] of variantsOf(device, selection)) {
      const context = {
        device,
        precision: precisionWith(device, name, precision),
        layers: LAYERS,
        vocabulary: VOCABULARY,
      };
      for (const shape of shapes)
        for (const { name, variant, samples } of (await benchmark.launches?.(context, shape)) ?? []) {
          for (const { pipeline } of samples) {
            if (pipeline === undefined || !name.includes(selection.filter)) continue;
            const { kernel, settings, code, lines, layout } = device.pipelines.compiled[pipeline];
            const key = `${name} ${precision} ${code}`;
            if (!subjects.has(key))
              subjects.set(key, { name, precision, variant, kernel, settings, code, lines, layout });
          }
        }
    }
    device.pool.trim();
  }
  return [...subjects.values()];
}

/** One for each entry point. The file is plain WGSL, or a template like our own kernels, which takes `settings`. */
export function fileSubjects(device: Device, name: string, source: string, settings: Settings): Subject[] {
  const isTemplate = /^\s*(#[a-z]|@bind |@param |@tensor|@scalars)|\{\{.+\}\}/m.test(source);
  let lines = source.split('\n').map((text, index) => ({ text, origin: `${name}:${index + 1}` }));
  if (isTemplate) {
    try {
      lines = declare(expand({ ...sources, [name]: source }, name, settings), settings);
    } catch (error) {
      throw new InputError(`${(error as Error).message}. A template takes its settings from --set KEY=VALUE.`);
    }
  }
  const code = isTemplate ? link(lines, pinnedSubgroupSize(device.adapter)).code : source;
  const statements = code.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, '');
  const entryPoints = [...statements.matchAll(/@compute\b[^{]*?\bfn\s+(\w+)/g)].map(([, entryPoint]) => entryPoint);
  if (!entryPoints.length) throw new InputError(`${name} has no @compute entry point.`);
  const precision = /\bf16\b/.test(statements) ? 'f16' : 'f32';
  const variant = (statements.includes('subgroup_matrix') && matrixVariant(device.kernels)) || '';
  return entryPoints.map((kernel) => ({ name, precision, variant, kernel, entryPoint: kernel, settings, code, lines }));
}
