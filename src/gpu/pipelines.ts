// Compiles each kernel once per set of settings. Kernels number nothing by hand:
//
//   @bind var<storage> x: array<f32>;     gets the next binding, and is bound by its name
//   @param rows: u32;                     becomes `p.rows`, a run-time value

import sources from 'versus:kernels';
import { expand, type Line, type Settings } from './template';

export interface Pipeline {
  id: number;
  handle: GPUComputePipeline;
  layout: GPUBindGroupLayout;
  bindings: { name: string; writes: boolean }[];
  params: { name: string; type: 'u32' | 'f32' }[];
  kernel: string;
  settings: Settings;
  lines: Line[];
  code: string;
}

/** Room for one dispatch's parameters, and the largest offset alignment that WebGPU allows an adapter to ask for. */
export const PARAM_BYTES = 256;

const COMPUTE = 4;

const defined: Record<string, string> = {};

/** Adds a kernel of your own, which may include ours. Returns the name to launch it by. */
export function defineKernel(name: string, source: string): string {
  if (name in sources || (defined[name] ?? source) !== source)
    throw new RangeError(`There is already another kernel named ${name}`);
  defined[name] = source;
  return name;
}

function layoutOf(declaration: string, writes: boolean): Partial<GPUBindGroupLayoutEntry> {
  return declaration.includes('texture_storage_2d')
    ? {
        storageTexture: {
          format: 'rgba32float',
          viewDimension: '2d-array',
          access: writes ? 'write-only' : 'read-only',
        },
      }
    : { buffer: { type: writes ? 'storage' : 'read-only-storage' } };
}

function link(lines: Line[]) {
  const bindings: Pipeline['bindings'] = [];
  const params: Pipeline['params'] = [];
  const entries: GPUBindGroupLayoutEntry[] = [{ binding: 0, visibility: COMPUTE, buffer: { hasDynamicOffset: true } }];
  const linked = lines.map(({ text }) => {
    const code = text.split('//')[0];
    const param = /^\s*@param (\w+): (u32|f32);/.exec(code);
    if (param) {
      params.push({ name: param[1], type: param[2] === 'f32' ? 'f32' : 'u32' });
      return '';
    }
    const bound = /^\s*@bind var(?:<.+?>)? (\w+):/.exec(code);
    if (!bound) return code;
    const writes = code.includes('write>');
    const binding = bindings.push({ name: bound[1], writes });
    entries.push({ binding, visibility: COMPUTE, ...layoutOf(code, writes) });
    return code.replace('@bind', `@group(0) @binding(${binding})`);
  });
  const body = linked.join('\n');
  const enables = (/\bf16\b/.test(body) ? 'enable f16; ' : '') + (/\bsubgroup/.test(body) ? 'enable subgroups; ' : '');
  const fields = params.map(({ name, type }) => `${name}: ${type}`).join(', ') || 'unused: u32';
  const code = `${enables}${body}\nstruct Params { ${fields} }\n@group(0) @binding(0) var<uniform> p: Params;\n`;
  return { code, bindings, params, entries };
}

/** Pipelines are found along a tree of their settings, which is several times faster than by a key made of them. */
interface Branch {
  next: Map<unknown, Branch>;
  pipeline?: Pipeline;
}

const descend = ({ next }: Branch, key: unknown): Branch =>
  next.get(key) ?? (next.set(key, { next: new Map() }).get(key) as Branch);

export class Pipelines {
  private readonly compiled: Pipeline[] = [];
  private readonly root: Branch = { next: new Map() };

  constructor(private readonly gpu: GPUDevice) {}

  get size(): number {
    return this.compiled.length;
  }

  /** The WGSL of every pipeline so far, by a name for its file. */
  sources(): [file: string, code: string][] {
    return this.compiled.map(({ id, kernel, settings, code }) => [
      `${kernel.replaceAll('/', '-')}-${id}.wgsl`,
      `// ${kernel} ${JSON.stringify(settings)}\n${code.replace(/^\s*\n/gm, '')}`,
    ]);
  }

  /** The name of each binding in `typed` is a setting too: its type. */
  get(kernel: string, settings: Settings, typed: Record<string, { dtype: string } | undefined>): Pipeline {
    let branch = descend(this.root, kernel);
    for (const name in settings)
      if (settings[name] !== undefined) branch = descend(descend(branch, name), settings[name]);
    for (const name in typed) if (typed[name]) branch = descend(descend(branch, name), typed[name].dtype);
    const types = () => Object.fromEntries(Object.entries(typed).map(([name, value]) => [name, value?.dtype]));
    branch.pipeline ??= this.compile(kernel, { ...settings, ...types() });
    return branch.pipeline;
  }

  /** Rewrites the position in a compile error as the line of the `.wgsl` file that it came from. */
  locate(message: string): string {
    const id = /ShaderModuleDescriptor "+\S+ #(\d+)/.exec(message)?.[1];
    const lines = this.compiled[Number(id)]?.lines;
    return lines ? message.replace(/:(\d+):\d+ /g, (_, line) => `${lines[line - 1]?.origin}: `) : message;
  }

  private compile(kernel: string, settings: Settings): Pipeline {
    const id = this.compiled.length;
    const label = `${kernel} #${id}`;
    const lines = expand({ ...sources, ...defined }, kernel, settings);
    const { code, bindings, params, entries } = link(lines);
    const layout = this.gpu.createBindGroupLayout({ label, entries });
    const handle = this.gpu.createComputePipeline({
      label,
      layout: this.gpu.createPipelineLayout({ label, bindGroupLayouts: [layout] }),
      compute: { module: this.gpu.createShaderModule({ label, code }) },
    });
    const pipeline = { id, handle, layout, bindings, params, kernel, settings, lines, code };
    this.compiled.push(pipeline);
    return pipeline;
  }
}
