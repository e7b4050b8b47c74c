// Subgroup matrices in plain WGSL. Each lane owns a block of the result, and keeps its own copy of the rows of the left
// matrix and the columns of the right one that the block needs. So lanes never exchange anything.

import { RunError } from '../../errors';
import type { MatrixConfig } from '../adapter';
import { arrayElement, type Element, replaceCalls, resolveType } from '../wgsl';

const MATRIX_TYPE = String.raw`subgroup_matrix_(left|right|result)<\s*(\w+)\s*,\s*(\w+)\s*,\s*(\w+)\s*>`;

type Role = 'left' | 'right' | 'result';

function parseType(code: string, type: string) {
  const [, role, scalar, ...sides] = new RegExp(MATRIX_TYPE).exec(resolveType(code, type.trim())) ?? [];
  const constant = (name: string) => new RegExp(`\\bconst ${name}\\b[^=]*=\\s*(\\w+)`).exec(code)?.[1] ?? name;
  const [columns, rows] = sides.map((side) => Number.parseInt(constant(side), 10));
  return { role: role as Role, scalar: resolveType(code, scalar), columns, rows };
}

/** The one of the GPU's configurations that has every matrix type in the kernel. Types name their columns first. */
function configOf(code: string, gpu: string, configs: MatrixConfig[]): MatrixConfig {
  const types = [...new Set(code.match(new RegExp(MATRIX_TYPE, 'g')))];
  const config = configs.find(({ componentType: operand, resultComponentType: result, M, N, K }) =>
    types.every((type) => {
      const { role, scalar, columns, rows } = parseType(code, type);
      return (
        `${{ left: [operand, K, M], right: [operand, N, K], result: [result, N, M] }[role]}` ===
        `${[scalar, columns, rows]}`
      );
    }),
  );
  if (!config) throw new RunError(`The emulated ${gpu} GPU has no subgroup matrices like ${types.join(' and ')}.`);
  return config;
}

/** How to read or write the matrix's element at (`row`, `column`). `offset` and `stride` count the array's elements. */
function accessOf(array: string, { scalar: stored, components }: Element, scalar: string, order: string) {
  // A word of an array of integers holds two f16 values, or one f32.
  const perWord = stored === 'u32' && scalar === 'f16' ? 2 : 1;
  const [line, along] = order.trim() === 'row_major' ? ['row', 'column'] : ['column', 'row'];
  const component = components > 1 ? `[${along} / ${perWord}u % ${components}u]` : '';
  const place = `${array}[offset + ${line} * stride + ${along} / ${perWord * components}u]${component}`;
  const unpacked = perWord === 2 ? `unpack2x16float(${place})[${along} % 2u]` : `bitcast<f32>(${place})`;
  return {
    read: stored === 'u32' ? unpacked : `f32(${place})`,
    write: (value: string) => `${place} = ${stored === 'u32' ? 'bitcast<u32>' : stored}(${value});`,
  };
}

export function replaceMatrices(source: string, gpu: string, configs: MatrixConfig[], lanes: number): string {
  if (!source.includes('subgroup_matrix_')) return source;
  const { M, N, K, componentType, resultComponentType } = configOf(source, gpu, configs);
  const width = Math.min(4, (M * N) / lanes);
  const height = (M * N) / lanes / width;
  const [top, left] = [`emulated_lane / ${N / width}u * ${height}u`, `emulated_lane % ${N / width}u * ${width}u`];
  // A lane's part of each matrix: its rows, its columns, and where they start.
  const parts = {
    left: { rows: height, columns: K, top, left: '0u' },
    right: { rows: K, columns: width, top: '0u', left },
    result: { rows: height, columns: width, top, left },
  };
  const forEach = (role: Role, statement: string) => {
    const { rows, columns, top, left } = parts[role];
    return `for (var i = 0u; i < ${rows * columns}u; i++) {
    let row = ${top} + i / ${columns}u;
    let column = ${left} + i % ${columns}u;
    ${statement}
  }`;
  };
  const definitions = new Map<string, string>();
  const define = (name: string, rest: string) => {
    definitions.set(name, `\nfn ${name}${rest}`);
    return name;
  };
  const filled = (name: string, parameters: string, role: Role, value: string) =>
    define(
      name,
      `(${parameters}) -> emulated_${role} {\n  var m: emulated_${role};\n  ${forEach(role, `m[i] = ${value};`)}\n  return m;\n}`,
    );
  const access = (pointer: string, scalar: string, order: string) => {
    const array = pointer.trim().slice(1);
    const element = /^\w+$/.test(array) && arrayElement(source, array);
    if (!element)
      throw new RunError(`Emulated subgroup matrices move only to and from a module's own arrays, not ${pointer}.`);
    return { id: `${array}_${order.trim()}`, ...accessOf(array, element, scalar, order) };
  };

  let code = replaceCalls(source, 'subgroupMatrixLoad<[^()]+>', (callee, [pointer, offset, stride]) => {
    const [, type, order] = /<(.+),([^,]+)>$/s.exec(callee) ?? [];
    const { role, scalar } = parseType(source, type);
    const { id, read } = access(pointer, scalar, order);
    return `${filled(`emulated_load_${role}_${id}`, 'offset: u32, stride: u32', role, read)}(${offset},${stride})`;
  });
  code = replaceCalls(code, String.raw`subgroupMatrixStore<\w+>`, (callee, [pointer, ...rest]) => {
    const { id, write } = access(pointer, resultComponentType, callee.replace(/.*<|>/g, ''));
    const body = forEach('result', write('m[i]'));
    return `${define(`emulated_store_${id}`, `(offset: u32, m: emulated_result, stride: u32) {\n  ${body}\n}`)}(${rest})`;
  });
  code = replaceCalls(
    code,
    'subgroupMatrixMultiply(?:Accumulate)?(?:<\\w+>)?',
    (_, [a, b, c = 'emulated_result()']) => {
      const sum = `fma(a[i / ${width}u * ${K}u + k], b[k * ${width}u + i % ${width}u], sums[i])`;
      const each = `for (var i = 0u; i < ${height * width}u; i++)`;
      const multiply = `(a: emulated_left, b: emulated_right, c: emulated_result) -> emulated_result {
  var sums = c;
  for (var k = 0u; k < ${K}u; k++) { ${each} { sums[i] = ${sum}; } }
  ${each} { sums[i] = f32(${resultComponentType}(sums[i])); }
  return sums;
}`;
      return `${define('emulated_multiply', multiply)}(${a},${b},${c})`;
    },
  );
  const aliases = [...source.matchAll(/\balias (\w+)\s*=\s*subgroup_matrix_/g)].map(([, name]) => name);
  code = replaceCalls(code, [MATRIX_TYPE, ...aliases].join('|'), (type, [value]) => {
    const { role } = parseType(source, type);
    const scalar = role === 'result' ? resultComponentType : componentType;
    return `${value.trim() ? filled(`emulated_fill_${role}`, `value: ${scalar}`, role, 'f32(value)') : type}(${value})`;
  });
  const types = Object.entries(parts).map(
    ([role, { rows, columns }]) => `\nalias emulated_${role} = array<f32, ${rows * columns}>;`,
  );
  return [
    code
      .replace(
        /enable chromium_experimental_subgroup_matrix;|diagnostic\(off, chromium\.subgroup_matrix_uniformity\);/g,
        '',
      )
      .replace(new RegExp(MATRIX_TYPE, 'g'), 'emulated_$1'),
    ...types,
    ...definitions.values(),
  ].join('');
}
