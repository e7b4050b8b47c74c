// Subgroups that are wider than the driver's, in plain WGSL. Lanes exchange f32 scalars through workgroup memory, between
// barriers, so the whole workgroup must reach each call.

import { replaceCalls } from '../wgsl';

/** How each reduction takes in one more lane. */
const REDUCTIONS: Record<string, string> = {
  subgroupAdd: 'result + other',
  subgroupMul: 'result * other',
  subgroupMax: 'max(result, other)',
  subgroupMin: 'min(result, other)',
};

/** The lane that each shuffle reads. */
const SHUFFLES: Record<string, string> = {
  subgroupBroadcast: 'operand',
  subgroupShuffle: 'operand',
  subgroupShuffleXor: 'emulated_lane ^ operand',
  subgroupShuffleUp: 'emulated_lane - operand',
  subgroupShuffleDown: 'emulated_lane + operand',
};

function definitionOf(name: string, size: number): string {
  const read = REDUCTIONS[name]
    ? `var result = emulated_lanes[first];
  for (var at = first + 1u; at < min(first + ${size}u, emulated_threads); at++) {
    let other = emulated_lanes[at];
    result = ${REDUCTIONS[name]};
  }`
    : `let result = emulated_lanes[min(first + (${SHUFFLES[name]}) % ${size}u, emulated_threads - 1u)];`;
  return `
fn emulated_${name}(value: f32${REDUCTIONS[name] ? '' : ', operand: u32'}) -> f32 {
  let first = emulated_thread - emulated_lane;
  emulated_lanes[emulated_thread] = value;
  workgroupBarrier();
  ${read}
  workgroupBarrier();
  return result;
}`;
}

/** Drops the entry point's subgroup built-ins, and works them out from the invocation's index. */
function numberLanes(code: string, size: number): string {
  const values: Record<string, string> = {
    local_invocation_index: 'emulated_index',
    subgroup_invocation_id: 'emulated_lane',
    subgroup_id: `emulated_index / ${size}u`,
    subgroup_size: `${size}u`,
    num_subgroups: `(emulated_threads + ${size - 1}u) / ${size}u`,
  };
  const builtin = new RegExp(`@builtin\\((${Object.keys(values).join('|')})\\) *(\\w+) *: *u32 *,?`, 'g');
  return code.replace(/(@compute[^{]*?\bfn \w+\s*\()([^{]*)\{/, (_, head: string, parameters: string) => {
    const lets = [...parameters.matchAll(builtin)].map(([, kind, name]) => `let ${name} = ${values[kind]};`);
    const start = `emulated_thread = emulated_index; emulated_lane = emulated_index % ${size}u; ${lets.join(' ')}`;
    return `${head}@builtin(local_invocation_index) emulated_index: u32, ${parameters.replace(builtin, '')}{ ${start}`;
  });
}

/** Of a literal, or of a remainder by a constant. NaN for anything else. */
function largestOf(expression: string, code: string): number {
  const divisor = /^\s*\w+ % (\w+)\s*$/.exec(expression)?.[1];
  if (!divisor) return Number(expression.replace(/u\s*$/, ''));
  return Number(new RegExp(`\\bconst ${divisor} = (\\d+);`).exec(code)?.[1]) - 1;
}

/** A kernel that calls any other subgroup function, such as a ballot or a scan, is left at the driver's size. */
export function widenSubgroups(source: string, size: number, driverSize: number): string {
  const unpinned = source.replace(/enable subgroup_size_control;|@subgroup_size\(\w+\)/g, '');
  const called = [...unpinned.matchAll(/\b(subgroup[A-Z]\w*)\s*\(/g)].map(([, name]) => name);
  if (called.some((name) => !REDUCTIONS[name] && !SHUFFLES[name])) return unpinned;

  const used = new Set<string>();
  const code = replaceCalls(unpinned, 'subgroup[A-Z]\\w*', (name, [value, operand]) => {
    // So small a mask stays within one of the driver's own subgroups, and needs no barrier.
    if (name === 'subgroupShuffleXor' && largestOf(operand, unpinned) < driverSize)
      return `${name}(${value},${operand})`;
    used.add(name);
    return `emulated_${name}(${value}${operand ? `, u32(${operand})` : ''})`;
  });
  const sides = /@workgroup_size\(([^@]*?)\)\s*(?:@|fn\b)/
    .exec(code)?.[1]
    .split(',')
    .filter((side) => side.trim());
  return `${numberLanes(code, size)}
const emulated_threads = ${sides?.map((side) => `u32(${side})`).join(' * ')};
var<private> emulated_thread: u32;
var<private> emulated_lane: u32;
var<workgroup> emulated_lanes: array<f32, emulated_threads>;${[...used].map((name) => definitionOf(name, size)).join('')}`;
}
