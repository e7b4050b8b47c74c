// Compiles each kernel once per set of settings.

import sources from 'versus:kernels';
import { check, TEXT } from '../arguments';
import { RunError } from '../errors';
import { declare } from './declare';
import { type Linked, link } from './link';
import { expand, type Line, type Settings } from './template';

export interface Pipeline extends Linked {
  id: number;
  handle: GPUComputePipeline;
  layout: GPUBindGroupLayout;
  kernel: string;
  settings: Settings;
  lines: Line[];
}

/** What a device does to every kernel. */
export interface Linker {
  /** What kernels that use subgroups are pinned to. */
  subgroupSize?: number;
  /** Under emulation, turns a GPU's WGSL into what the driver runs. */
  translate?(code: string): string;
}

type Others = Record<string, { layout: Partial<GPUBindGroupLayoutEntry> }>;
type Typed = Record<string, { dtype: string } | undefined>;

/** Room for one dispatch's parameters, and the largest offset alignment that WebGPU allows an adapter to ask for. */
export const PARAM_BYTES = 256;

const COMPUTE = 4;

const defined: Record<string, string> = {};

/** Kernels that are made from another's source, when they are first compiled. */
export const derivedKernels = new Map<string, { from: string; derive(source: string): string }>();

/** Adds a kernel of your own, which may include ours. Returns the name to launch it by. */
export function defineKernel(name: string, source: string): string {
  check('defineKernel', 'the name', name, TEXT);
  check('defineKernel', 'the source', source, TEXT);
  if (name in sources || (defined[name] ?? source) !== source)
    throw new RangeError(`There is already another kernel named ${name}`);
  defined[name] = source;
  return name;
}

/** A kernel would read another type's bits as its own. Only `vec4u`, the widest load, stands for any 16 bytes. */
function assertTypes(kernel: string, { bindings }: Linked, typed: Typed): void {
  for (const { name, element } of bindings) {
    const given = typed[name]?.dtype;
    const raw = element?.scalar === 'u32' && element.components === 4;
    if (given && element && !raw && given !== element.scalar)
      throw new TypeError(`${kernel}: the tensor ${name} must be ${element.scalar}, but is ${given}`);
  }
}

/** A pipeline's WGSL as a GPU is given it, under a line that says what it was made from. */
export const sourceOf = ({ kernel, settings, code }: Pipeline): string =>
  `// ${kernel} ${JSON.stringify(settings)}\n${code.replace(/^\s*\n/gm, '')}`;

/** Rewrites the position in a compile error as the line of the `.wgsl` file that it came from. */
export const locate = (message: string, lines: Line[]): string =>
  message.replace(/:(\d+):\d+ /g, (_, line) => `${lines[line - 1]?.origin}: `);

/** Pipelines are found along a tree of their settings, which is many times faster than by a key made of them. */
interface Branch {
  name: string;
  value: unknown;
  /** Seldom more than a few. */
  next: Branch[];
  pipeline: Pipeline | undefined;
}

const branchOf = (name: string, value?: unknown): Branch => ({ name, value, next: [], pipeline: undefined });

function descend(from: Branch, name: string, value: unknown): Branch {
  if (value === undefined) return from;
  const { next } = from;
  for (const branch of next) if (branch.name === name && branch.value === value) return branch;
  return next[next.push(branchOf(name, value)) - 1];
}

export class Pipelines {
  readonly compiled: Pipeline[] = [];
  /** Sources that this device takes in place of the usual ones, by kernel. */
  readonly replaced: Record<string, string> = {};
  /** Hears of each new pipeline. */
  onCompile: ((pipeline: Pipeline) => void) | undefined;
  private readonly roots = new Map<string, Branch>();

  constructor(
    private readonly gpu: GPUDevice,
    private readonly linker: Linker,
  ) {}

  get size(): number {
    return this.compiled.length;
  }

  /** The name of each binding in `typed` is a setting too: its type. */
  get(kernel: string, settings: Settings | Settings[], typed: Typed, others: Others = {}): Pipeline {
    const parts = Array.isArray(settings) ? settings : [settings];
    let branch = this.roots.getOrInsertComputed(kernel, branchOf);
    for (const part of parts) for (const name in part) branch = descend(branch, name, part[name]);
    for (const name in typed) branch = descend(branch, name, typed[name]?.dtype);
    branch.pipeline ??= this.compile(kernel, Object.assign({}, ...parts), typed, others);
    return branch.pipeline;
  }

  /** Finds the source of an error, if it is one of compiling. */
  locate(message: string): string {
    const id = /ShaderModuleDescriptor "+\S+ #(\d+)/.exec(message)?.[1];
    const lines = this.compiled[Number(id)]?.lines;
    return lines ? locate(message, lines) : message;
  }

  private compile(kernel: string, given: Settings, typed: Typed, others: Others): Pipeline {
    const { subgroupSize, translate } = this.linker;
    const types = Object.entries(typed).map(([name, value]) => [name, value?.dtype]);
    const settings = { ...given, ...Object.fromEntries(types) };
    const id = this.compiled.length;
    const label = `${kernel} #${id}`;
    const all = { ...sources, ...defined, ...this.replaced };
    const derived = derivedKernels.get(kernel);
    if (derived) all[kernel] = derived.derive(all[derived.from]);
    const lines = declare(expand(all, kernel, settings), settings);
    const linked = link(lines, subgroupSize);
    assertTypes(kernel, linked, typed);
    const buffers = linked.bindings.filter(({ buffer }) => buffer).length;
    const most = this.gpu.limits.maxStorageBuffersPerShaderStage;
    if (buffers > most)
      throw new RunError(`${kernel} binds ${buffers} storage buffers, and this adapter allows ${most}.`);

    const code = translate?.(linked.code) ?? linked.code;
    const layoutOf = ({ name, buffer, writes }: Linked['bindings'][number]): Partial<GPUBindGroupLayoutEntry> =>
      buffer ? { buffer: { type: writes ? 'storage' : 'read-only-storage' } } : others[name]?.layout;
    const entries = [{ buffer: { hasDynamicOffset: true } }, ...linked.bindings.map(layoutOf)].map(
      (entry, binding) => ({
        binding,
        visibility: COMPUTE,
        ...entry,
      }),
    );
    const layout = this.gpu.createBindGroupLayout({ label, entries });
    const handle = this.gpu.createComputePipeline({
      label,
      layout: this.gpu.createPipelineLayout({ label, bindGroupLayouts: [layout] }),
      compute: { module: this.gpu.createShaderModule({ label, code }) },
    });
    const pipeline = { id, handle, layout, kernel, settings, lines, ...linked };
    this.compiled.push(pipeline);
    this.onCompile?.(pipeline);
    return pipeline;
  }
}
