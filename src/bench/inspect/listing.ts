// What a GPU compiler made of a kernel, and the counts of its hottest loop. Counts are static: they show waste, not time.

import { groupBy } from '../../numbers';

export interface BasicBlock {
  instructions: string[];
  /** Indices into the listing's blocks. */
  successors: number[];
}

export interface Load {
  space: 'global' | 'workgroup';
  /** Per lane. */
  bytes: number;
}

export interface Resources {
  registers: number;
  /** Registers of any kind that were spilled. */
  spills: number;
  workgroupBytes: number;
  /** In the unit that the compiler names. */
  occupancy: number;
}

export interface Listing {
  resources: Resources;
  blocks: BasicBlock[];
  machineCode: string;
}

/** How to read one of Mesa's compilers. */
export interface Compiler {
  /** The environment in which it prints. */
  printing: Record<string, string>;
  occupancyUnit: string;
  /** `printed` is all that the driver printed for one pipeline. Undefined if that holds no shader. */
  parse(printed: string): Listing | undefined;
  opcode(instruction: string): string;
  /** The opcodes of multiply-adds and matrix instructions. */
  math: RegExp;
  /** Register moves and waits, which say more about Mesa's allocator than about the kernel, and are not counted. */
  filler: RegExp;
  load(instruction: string): Load | undefined;
  /** How often these instructions wait for the global loads among them. */
  waits(instructions: string[]): number;
}

export interface Loop {
  instructions: number;
  math: number;
  /** Of the instructions, those that only lead into the loop. The fields below leave them out. */
  entry: number;
  /** Instructions by opcode, the most frequent first. */
  mix: Record<string, number>;
  /** Loads by their width in bytes. */
  globalLoads: Record<string, number>;
  workgroupLoads: Record<string, number>;
  /** Between the loop's first global load and the next multiply-add, where a wait defeats a prefetch. */
  waits: number;
}

/** The number after `label` in a compiler's statistics. */
export const statistic = (printed: string, label: string): number =>
  Number(new RegExp(`^${label}: (\\d+)`, 'm').exec(printed)?.[1] ?? 0);

function reachable(starts: number[], next: (block: number) => number[]): Set<number> {
  const reached = new Set(starts);
  for (const block of reached) for (const other of next(block)) reached.add(other);
  return reached;
}

/**
 * For each target of a backward branch, the instructions of the blocks that reach the branch without passing the target.
 * AMD's compiler enters a loop at its last block, so that those include the code before the loop. `cycle` does not.
 */
function loopsOf(blocks: BasicBlock[]): { body: string[]; cycle: string[] }[] {
  const predecessors = blocks.map((): number[] => []);
  for (const [from, { successors }] of blocks.entries()) for (const to of successors) predecessors[to].push(from);
  const instructionsOf = (chosen: Set<number>) =>
    blocks.flatMap((block, i) => (chosen.has(i) ? block.instructions : []));
  return predecessors.flatMap((sources, header) => {
    const latches = sources.filter((source) => source >= header);
    if (!latches.length) return [];
    const body = reachable([header, ...latches], (block) => (block === header ? [] : predecessors[block]));
    const last = Math.max(...latches);
    const cycle = reachable([header], (block) =>
      blocks[block].successors.filter((to) => body.has(to) && to >= header && to <= last),
    );
    return { body: instructionsOf(body), cycle: instructionsOf(cycle) };
  });
}

const tally = (keys: string[]): Record<string, number> =>
  Object.fromEntries(
    groupBy(keys, (key) => key)
      .sort((a, b) => b.length - a.length)
      .map((same) => [same[0], same.length]),
  );

/** The loop with the most multiply-adds and, of nested ones with as many, the innermost. Null if there is no loop. */
export function hottestLoop({ blocks }: Listing, compiler: Compiler): Loop | null {
  const isMath = (instruction: string) => compiler.math.test(compiler.opcode(instruction));
  const counted = (instructions: string[]) =>
    instructions.map(compiler.opcode).filter((opcode) => !compiler.filler.test(opcode));
  const [hottest] = loopsOf(blocks)
    .map((loop) => ({ ...loop, heat: loop.cycle.filter(isMath).length }))
    .sort((a, b) => b.heat - a.heat || a.cycle.length - b.cycle.length);
  if (!hottest) return null;
  const { body, cycle } = hottest;
  const loads = cycle.map(compiler.load);
  const widths = (space: Load['space']) =>
    tally(loads.flatMap((load) => (load?.space === space ? `${load.bytes}` : [])));
  const prefetch = loads.findIndex((load) => load?.space === 'global');
  const arithmetic = cycle.findIndex((instruction, index) => index > prefetch && isMath(instruction));
  return {
    instructions: counted(body).length,
    math: body.filter(isMath).length,
    entry: counted(body).length - counted(cycle).length,
    mix: tally(counted(cycle)),
    globalLoads: widths('global'),
    workgroupLoads: widths('workgroup'),
    waits: prefetch < 0 || arithmetic < 0 ? 0 : compiler.waits(cycle.slice(prefetch, arithmetic + 1)),
  };
}
