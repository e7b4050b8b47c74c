// Turns an expanded template into a WGSL module. Kernels number nothing by hand:
//
//   @bind var<storage> x: array<f32>;     gets the next binding, and is bound by its name
//   @param rows: u32;                     becomes `p.rows`, a run-time value

import type { Line } from './template';
import { arrayElement, type Element, rewriteHalfConversions, vectorType } from './wgsl';

export interface Linked {
  code: string;
  /** From binding 1 on. Binding 0 holds the parameters. */
  bindings: { name: string; writes: boolean; buffer: boolean; element?: Element }[];
  /** In the order of their struct, which has vectors first so that it needs no padding. */
  params: { name: string; type: 'u32' | 'f32' | 'vec4u' | 'vec4f' }[];
}

/**
 * Some GPUs, such as NVIDIA's Turing, round to f16 toward zero, so that an overflow gives the largest finite value. Loss
 * scaling relies on an infinity, so every conversion makes one of that value.
 */
const overflowToInfinity = (code: string): string =>
  rewriteHalfConversions(
    code,
    (components, value) => `overflow${components}(${vectorType('f16', components)}(${value}))`,
    (components) => {
      const type = vectorType('f16', components);
      return `
fn overflow${components}(x: ${type}) -> ${type} {
  let infinity = 0x7f800000u;
  return select(x, x * f16(bitcast<f32>(infinity)), abs(x) == ${type}(65504));
}`;
    },
  );

/** A string that has been a property's name compares by its address, which matters on every dispatch. */
const interned = <Text extends string>(text: Text) => Object.keys({ [text]: 0 })[0] as Text;

/** WGSL zeroes a variable whenever its declaration is reached, but Dawn does so only the first time round a loop. */
const zeroed = (code: string): string =>
  code.includes('@group') ? code : code.replace(/\bvar (\w+)\s*:\s*([^;=]+);/g, 'var $1 = $2();');

/** Only a workgroup of whole subgroups can be pinned. */
function pinSubgroups(code: string, size: number): string {
  const [attribute = '', threads] = /@workgroup_size\((\d+)u?[^)]*\)/.exec(code) ?? [];
  if (Number(threads) % size !== 0 || code.includes('@subgroup_size')) return code;
  return `enable subgroup_size_control; ${code.replace(attribute, `${attribute} @subgroup_size(${size})`)}`;
}

/** A kernel that uses subgroups is pinned to `subgroupSize`, if there is one. */
export function link(lines: Line[], subgroupSize?: number): Linked {
  const bindings: Linked['bindings'] = [];
  const params: Linked['params'] = [];
  const linked = lines.map(({ text }) => {
    const code = text.split('//')[0];
    const param = /^\s*@param (\w+): (u32|f32|vec4[uf]);/.exec(code);
    if (param) {
      const type = param[2] as Linked['params'][number]['type'];
      params[type.startsWith('vec') ? 'unshift' : 'push']({ name: interned(param[1]), type: interned(type) });
      return '';
    }
    const name = /^\s*@bind var(?:<.+?>)? (\w+):/.exec(code)?.[1];
    if (!name) return zeroed(code);
    const binding = bindings.push({
      name: interned(name),
      writes: code.includes('write>'),
      buffer: code.includes('var<'),
    });
    return code.replace('@bind', `@group(0) @binding(${binding})`);
  });
  let body = linked.join('\n');
  for (const binding of bindings) binding.element = arrayElement(body, binding.name);
  if (/\bf16\b/.test(body)) body = `enable f16; ${overflowToInfinity(body)}`;
  if (/\bsubgroup/.test(body)) body = `enable subgroups; ${subgroupSize ? pinSubgroups(body, subgroupSize) : body}`;
  const fields = params.map(({ name, type }) => `${name}: ${type}`).join(', ') || 'unused: u32';
  return {
    code: `${body}\nstruct Params { ${fields} }\n@group(0) @binding(0) var<uniform> p: Params;\n`,
    bindings,
    params,
  };
}
