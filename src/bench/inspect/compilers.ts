// Readers of what Mesa's three GPU compilers print: NAK for NVIDIA, ACO for AMD, and AGX for Apple.

import { type BasicBlock, type Compiler, statistic } from './listing';

const linesOf = (text: string): string[] => text.match(/\S.*/g) ?? [];

/** In `r0 = add r1 r2` or `@p0 store r0`. */
const opcodeAfterResults = (instruction: string): string =>
  /^(?:@\S+\s+)?(?:[^=/]*\s=\s)?\s*(\w+)/.exec(instruction)?.[1] ?? '';

/** Blocks are named in the listing, and numbered here. */
function numbered(blocks: { name: string; instructions: string[]; targets: string[] }[]): BasicBlock[] {
  const indices = new Map(blocks.map(({ name }, index) => [name, index]));
  return blocks.map(({ instructions, targets }) => ({
    instructions,
    successors: targets.flatMap((target) => indices.get(target) ?? []),
  }));
}

export const NAK: Compiler = {
  printing: { NAK_DEBUG: 'print' },
  occupancyUnit: 'warps/SM',
  parse(printed) {
    // NAK prints its code after every pass, and the last is what it encodes.
    const last = printed.slice(printed.lastIndexOf('NAK IR after'));
    if (!last.includes('Num GPRs')) return undefined;
    const blocks = [...last.matchAll(/^block\S* (\d+) .*\n([\s\S]*?)^\} -> \[(.*)\]/gm)].map(
      ([, name, body, next]) => ({
        name,
        instructions: linesOf(body),
        targets: next.split(', '),
      }),
    );
    const resources = {
      registers: statistic(last, 'Num GPRs'),
      spills: statistic(last, 'Spills to mem') + statistic(last, 'Spills to reg'),
      workgroupBytes: statistic(printed.slice(printed.lastIndexOf('\nshader: ')), 'shared_size'),
      occupancy: statistic(last, 'Max warps/SM'),
    };
    return { resources, blocks: numbered(blocks), machineCode: last.slice(last.indexOf('\n') + 1) };
  },
  opcode: opcodeAfterResults,
  math: /^(ffma|hmma)/,
  filler: /^(mov|nop)$/,
  load(instruction) {
    const matrices = /= ldsm\S*?(?:\.x(\d))? /.exec(instruction);
    if (matrices) return { space: 'workgroup', bytes: 4 * Number(matrices[1] ?? 1) };
    const [, space, bits] = /= ld\.(global|shared)\S*\.[bui](\d+) /.exec(instruction) ?? [];
    return space ? { space: space === 'global' ? space : 'workgroup', bytes: Number(bits) / 8 } : undefined;
  },
  // A load signals one of six scoreboards (`wr:N`), and an instruction waits for those in its mask (`wt=`).
  waits(instructions) {
    const inFlight = new Set<number>();
    let waits = 0;
    for (const instruction of instructions) {
      const mask = Number.parseInt(/wt=(\d+)/.exec(instruction)?.[1] ?? '0', 2);
      const awaited = [...inFlight].filter((scoreboard) => (mask >> scoreboard) & 1);
      if (awaited.length && awaited.length === inFlight.size) waits++;
      for (const scoreboard of awaited) inFlight.delete(scoreboard);
      const signals = /ld\.global.*wr:(\d)/.exec(instruction);
      if (signals) inFlight.add(Number(signals[1]));
    }
    return waits;
  },
};

export const ACO: Compiler = {
  printing: { RADV_DEBUG: 'cs,asm,shaderstats' },
  occupancyUnit: 'waves/SIMD',
  parse(printed) {
    const shader = printed.slice(printed.lastIndexOf('disasm:'));
    if (!shader.includes('SHADER STATS')) return undefined;
    const labelled = [...shader.matchAll(/^(BB\d+):\n((?:\t.*\n|\n)*)/gm)];
    const blocks = labelled.map(([, name, body], index) => {
      const instructions = linesOf(body.replace(/ *;.*/g, ''));
      const fallsThrough = !/^s_(branch|endpgm)/.test(instructions.at(-1) ?? '');
      const next = (fallsThrough && labelled[index + 1]?.[1]) || [];
      return { name, instructions, targets: [...(body.match(/(?<=branch\w* )BB\d+/g) ?? [])].concat(next) };
    });
    const resources = {
      registers: statistic(shader, 'VGPRs'),
      spills: statistic(shader, 'Spilled VGPRs') + statistic(shader, 'Spilled SGPRs'),
      workgroupBytes: statistic(shader, 'LDS size'),
      occupancy: statistic(shader, 'Subgroups per SIMD'),
    };
    return { resources, blocks: numbered(blocks), machineCode: shader.slice(shader.indexOf('\n') + 1) };
  },
  opcode: (instruction) => instruction.split(' ')[0].replace(/_e(32|64)$/, ''),
  math: /^v_(dual_|pk_)?(fma|mac_f|mad_f|wmma)/,
  filler: /^(v_(dual_)?mov|s_wait|s_delay)/,
  load(instruction) {
    const [, unit, pair, type] = /^(buffer|global|ds)_(?:load|read)_?(2?)(\w+)/.exec(instruction) ?? [];
    if (!unit) return undefined;
    // RDNA 2 names widths, as in `dwordx4`, and later chips count bits, as in `b128`.
    const named = { byte: 8, short: 16, dword: 32 * Number(/x(\d)/.exec(type)?.[1] ?? 1) };
    const bits = Object.entries(named).find(([name]) => type.includes(name))?.[1] ?? /[bui](\d+)/.exec(type)?.[1];
    return { space: unit === 'ds' ? 'workgroup' : 'global', bytes: (Number(bits) / 8) * Number(pair || 1) };
  },
  waits: (instructions) => instructions.filter((line) => /vmcnt\(0\)|loadcnt 0x0\b/.test(line)).length,
};

export const AGX: Compiler = {
  printing: { AGX_MESA_DEBUG: 'shaders,shaderdb' },
  occupancyUnit: 'threads',
  parse(printed) {
    const summary = printed.match(/^CS shader: .*/gm)?.at(-1);
    const shader = printed.slice(printed.lastIndexOf('shader: MESA_SHADER_COMPUTE'));
    const disassembly = /(?:^ *[\da-f]+: [\da-f]+ .*\n)+/m.exec(shader);
    if (!summary || !disassembly) return undefined;
    // The last form of the code before its disassembly still has blocks.
    const before = shader.slice(0, disassembly.index);
    const last = before.slice(before.lastIndexOf('\nblock0 {'));
    const blocks = [...last.matchAll(/^(block\d+) \{\n([\s\S]*?)^\}(?: -> ((?:block\d+ )*))?/gm)].map(
      ([, name, body, next = '']) => ({ name, instructions: linesOf(body), targets: next.split(' ') }),
    );
    const count = (unit: string) => Number(new RegExp(`(\\d+)(?::\\d+)? ${unit}`).exec(summary)?.[1]);
    const resources = {
      registers: count('gprs'),
      spills: count('spills'),
      workgroupBytes: statistic(shader, 'shared_size'),
      occupancy: count('threads'),
    };
    return { resources, blocks: numbered(blocks), machineCode: `${disassembly[0]}\n${summary}\n` };
  },
  opcode: opcodeAfterResults,
  math: /^[fh]fma/,
  filler: /^(mov|wait)/,
  load(instruction) {
    const [, result, unit, mask] = /^(\S+) = (device|local)_load .*?, ([xyzw]+),/.exec(instruction) ?? [];
    // A register's halves end in `l` and `h`.
    const bytes = mask?.length * (/\d[lh]/.test(result) ? 2 : 4);
    return unit ? { space: unit === 'device' ? 'global' : 'workgroup', bytes } : undefined;
  },
  waits: (instructions) => instructions.filter((line) => line.startsWith('wait')).length,
};
