import { Command } from 'commander';
import { StepProfile, summarise, traceOf } from '../bench/steps';
import { InputError } from '../errors';
import type { Device } from '../gpu/device';
import { writeAtomically } from '../node/disk';
import { describeDevice } from './devices';
import { evalCommand } from './eval';
import { figure, formatTable, percent } from './format';
import { wholeNumber } from './options';
import { predictCommand } from './predict';
import { note, print, printJson, type Shell, withDevice } from './shell';
import { trainCommand } from './train';
import { dumpWgsl, wgslOption } from './wgsl';

interface Options {
  warmup: number;
  steps: number;
  trace?: string;
  wgsl?: string;
  json?: boolean;
}

/** Decoding has a shape for every size that its batch passes through. */
const SHAPES_SHOWN = 30;

function describe({ profiled, unprofiled, kernels, shapes }: ReturnType<typeof summarise>): string {
  const rates = ['calls', 'ms', 'share', 'GFLOP/s', 'GB/s', 'versus bench …'];
  const cells = ({ calls, ms, share, gflops, gbps, bench = '' }: (typeof kernels)[number]) => [
    String(Number(calls.toFixed(1))),
    figure(ms),
    percent(share),
    gflops ? figure(gflops) : '',
    figure(gbps),
    bench,
  ];
  const step = (name: string, { steps, tokens, ms, hostMs }: NonNullable<typeof unprofiled>) => [
    name,
    String(steps),
    tokens.toFixed(0),
    figure(ms),
    figure(hostMs),
  ];
  const hidden = shapes.length - SHAPES_SHOWN;
  return [
    formatTable([['kernel', ...rates], ...kernels.map((line) => [line.kernel, ...cells(line)])]),
    formatTable([
      ['kernel', 'shape', ...rates],
      ...shapes.slice(0, SHAPES_SHOWN).map((line) => [line.kernel, String(line.shape), ...cells(line)]),
    ]) + (hidden > 0 ? `\nand ${hidden} smaller ones, which --json lists` : ''),
    formatTable([
      ['mean step', 'steps', 'tokens', 'ms', 'host ms', 'GPU ms', 'dispatches'],
      [...step('profiled', profiled), figure(profiled.gpuMs), profiled.dispatches.toFixed(0)],
      ...(unprofiled ? [[...step('unprofiled', unprofiled), '', '']] : []),
    ]),
  ].join('\n\n');
}

async function report(device: Device, profile: StepProfile, { warmup, trace, wgsl, json }: Options): Promise<void> {
  if (!profile.profiled.length && profile.warm.length) {
    note('The command ended with its warm-up, so the figures include compiling. Give it more steps.');
    profile.profiled.push(...profile.warm);
  }
  if (!profile.profiled.length)
    throw new InputError(
      `The command ended within its ${warmup} warm-up steps. Give it more to do, or lower --warmup.`,
    );
  const summary = summarise(profile);
  const memory = { deviceMiB: device.pool.peakBytes / 2 ** 20, processMiB: process.resourceUsage().maxRSS / 2 ** 10 };
  if (json) await printJson({ device: describeDevice(device), ...summary, memory });
  else
    await print(
      `${describe(summary)}\n\nPeak memory: ${memory.deviceMiB.toFixed(0)} MiB on the device, ${memory.processMiB.toFixed(0)} MiB in the process.`,
    );
  if (!summary.unprofiled) note('No step was left to time unprofiled. Give the command one more.');
  if (trace) await writeAtomically(trace, JSON.stringify(traceOf(profile, device.name)));
  dumpWgsl(device, wgsl);
}

export const profileCommand = new Command('profile').description('run train, eval or predict, and time its kernels');

for (const make of [trainCommand, evalCommand, predictCommand]) {
  const shell: Shell = {
    // The profile takes the place of the command's own results.
    print: async () => {},
    withDevice: (runtime, work) =>
      withDevice(runtime, async (device) => {
        const options = command.optsWithGlobals<Options>();
        const profile = new StepProfile(device, make === trainCommand ? 'train' : 'predict', options);
        device.stepRunner = profile.run;
        const result = await work(device);
        await report(device, profile, options);
        return result;
      }),
  };
  const command: Command = make(shell);
  profileCommand.addCommand(command.configureHelp({ showGlobalOptions: true }).exitOverride());
}

profileCommand
  .option('--warmup <count>', 'steps to run before any is timed', wholeNumber('--warmup', 0, 1e6), 1)
  .option('--steps <count>', 'steps to profile; as many again are timed unprofiled', wholeNumber('--steps', 1, 1000), 5)
  .option('--trace <file>', 'write a trace that Perfetto and chrome://tracing open')
  .addOption(wgslOption())
  .option('--json', 'print JSON');
