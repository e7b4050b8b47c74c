import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { matchBenchmarks } from '../bench/benchmark';
import type { Selection } from '../bench/inspect/subjects';
import { TARGETS, type TargetName } from '../bench/inspect/targets';
import { InputError } from '../errors';
import { variants } from '../gpu/choice';
import type { Settings } from '../gpu/template';
import { benchmarkGroups } from '../node/benchmarks';
import { writeAtomically } from '../node/disk';
import { type Inspected, inspect } from '../node/inspect';
import { findMesa } from '../node/mesa';
import { counted } from '../numbers';
import { formatTable, percent } from './format';
import { setOption, shapeOption } from './options';
import { note, print, printJson } from './shell';

interface Options extends Omit<Selection, 'filter'> {
  target: TargetName;
  set?: Record<string, string>;
  check?: boolean;
  isa?: string;
  mesa?: string;
  json?: boolean;
}

/** Undefined if `wanted` is no path. A folder needs a slash, since `kernels` is also a group of benchmarks. */
function filesOf(wanted: string): string[] | undefined {
  if (!/\.wgsl$|\//i.test(wanted)) return undefined;
  const stats = statSync(wanted, { throwIfNoEntry: false });
  if (!stats) throw new InputError(`There is no file ${wanted}.`);
  if (!stats.isDirectory()) return [wanted];
  const files = readdirSync(wanted).filter((file) => /\.wgsl$/i.test(file));
  if (!files.length) throw new InputError(`${wanted} has no .wgsl file.`);
  return files.sort().map((file) => join(wanted, file));
}

function settingOf(text: string): Settings[string] {
  if (!text) return undefined;
  if (text === 'true' || text === 'false') return text === 'true';
  return Number.isNaN(Number(text)) ? text : Number(text);
}

/** How many opcodes the table lists. `--json` has them all. */
const OPCODES_SHOWN = 4;

function resultsTable(results: Inspected['result'][], { target }: Options): string {
  const loads = (widths: Record<string, number>) =>
    Object.entries(widths)
      .map(([bytes, count]) => `${count}x${bytes}`)
      .reverse()
      .join('+');
  const rows = results.map(({ loop, ...r }) => [
    ...[r.name, r.precision, r.variant, r.kernel, r.registers, r.spills, r.workgroupBytes, r.occupancy].map(String),
    ...(loop
      ? [
          `${loop.math}/${loop.instructions}`,
          percent(loop.math / loop.instructions),
          String(loop.entry),
          loads(loop.globalLoads),
          loads(loop.workgroupLoads),
          String(loop.waits),
          Object.entries(loop.mix)
            .slice(0, OPCODES_SHOWN)
            .map(([opcode, count]) => `${count} ${opcode}`)
            .join(', '),
        ]
      : ['no loop', '', '', '', '', '', '']),
  ]);
  const header = [
    ...['name', 'precision', 'variant', 'kernel', 'registers', 'spills', 'workgroup B'],
    ...[
      TARGETS[target].compiler.occupancyUnit,
      'math/loop',
      '',
      'entry',
      'global loads',
      'workgroup loads',
      'waits',
      'mix',
    ],
  ];
  return formatTable([header, ...rows]);
}

async function writeMachineCode(folder: string, inspected: Inspected[]): Promise<void> {
  for (const [index, { result, machineCode }] of inspected.entries()) {
    const name = [index + 1, result.name, result.precision, result.kernel].join('-').replace(/[^\w.]/g, '-');
    await writeAtomically(join(folder, `${name}.txt`), `// ${JSON.stringify(result.settings)}\n${machineCode}`);
  }
  note(`Wrote the machine code to ${folder}.`);
}

async function inspectKernels(wanted: string, options: Options): Promise<void> {
  const { target, shape, precision, variant, check, set = {} } = options;
  const files = filesOf(wanted);
  if (files ? shape || precision || variant : options.set)
    throw new InputError('--set is for a .wgsl file, and --shape, --precision and --variant are for benchmarks.');
  // A mistake should not cost a download.
  if (!files && !matchBenchmarks(benchmarkGroups(), wanted, options).benchmarks.some(({ launches }) => launches))
    throw new InputError(`The benchmark "${wanted}" has no kernels of its own.`);
  const settings = Object.fromEntries(Object.entries(set).map(([key, text]) => [key, settingOf(text)]));
  const job = { target, filter: wanted, files, settings, shape, precision, variant, check };
  const { driver, count, inspected } = await inspect(await findMesa(options.mesa, note), job, note);
  if (check) return void (await print(`${counted(count, 'pipeline')} compiled for ${target}.`));
  const results = inspected.map(({ result }) => result);
  await (options.json ? printJson({ target, driver, results }) : print(resultsTable(results, options)));
  if (options.isa) await writeMachineCode(options.isa, inspected);
}

const targets = Object.entries(TARGETS).map(([name, { cards }]) => `${name} (${cards})`);

function targetNamed(text: string): string {
  if (Object.hasOwn(TARGETS, text.toLowerCase())) return text.toLowerCase();
  throw new InputError(`There is no target "${text}". There are ${targets.join(', ')}.`);
}

export const inspectCommand = new Command('inspect')
  .description("compile kernels with a real GPU's compiler, with no GPU, and show what it made of them")
  .argument(
    '[filter]',
    "kernels, models, part of a benchmark's name, a .wgsl file, or the path of a folder of them",
    '',
  )
  .option('--target <name>', targets.join(', '), targetNamed, 'sm89')
  .addOption(shapeOption())
  .addOption(new Option('--precision <type>', 'by default f32, and f16 on tensor cores').choices(['f32', 'f16']))
  .addOption(
    new Option('--variant <name>', "matmul's kernel").choices(
      [...variants.values()].flatMap(({ name, forCpu }) => (forCpu ? [] : name)),
    ),
  )
  .addOption(setOption('a setting of a template'))
  .addOption(new Option('--check', 'only see that everything compiles, which is faster').conflicts(['isa', 'json']))
  .option('--isa <folder>', "write each pipeline's machine code")
  .addOption(new Option('--mesa <folder>', "Mesa's drivers and shims; by default, fetched").env('VERSUS_MESA_DIR'))
  .option('--json', 'print JSON')
  .action(inspectKernels);
