// What every command shares: its streams, its common options, its device and its exit code.

import { type Command, CommanderError, Option } from 'commander';
import { InputError, RunError } from '../errors';
import type { Device } from '../gpu/device';
import { openDevice } from '../node/device';
import type { Given } from '../train/settings';

/** Messages quote users' files, whose control characters must not reach the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

export const note = (text: string): void => void process.stderr.write(`${printable(text)}\n`);

/** Waits for a slow reader, so that output does not pile up in memory. */
export const print = (text: string): Promise<unknown> =>
  new Promise((resolve) => process.stdout.write(`${text}\n`, resolve));

export const printJson = (value: unknown) => print(JSON.stringify(value, null, 2));

export function formatTable(rows: string[][]): string {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return printable(
    rows
      .map((row) =>
        row
          .map((cell, column) => cell.padEnd(widths[column]))
          .join('  ')
          .trimEnd(),
      )
      .join('\n'),
  );
}

export interface RuntimeOptions {
  device?: string;
  precision?: string;
  maxTokens?: string;
}

export const deviceOption = () =>
  new Option('--device <name>', 'cpu, a number from "versus devices", or part of a name').env('VERSUS_DEVICE');

export const precisionOption = (usual: string) =>
  new Option('--precision <type>', `default: ${usual}`).choices(['auto', 'f32', 'f16']);

export function withRuntimeOptions(command: Command, precision = 'auto'): Command {
  return command
    .addOption(deviceOption())
    .addOption(precisionOption(precision))
    .option('--max-tokens <count>', 'run a batch with more tokens in parts, to bound memory (default: 4096)');
}

export function setOption(description: string): Option {
  return new Option('--set <key=value>', `${description}; may be repeated`).argParser(
    (pair: string, earlier: Given = {}) => {
      const [, key, value] = /^(.+?)=(.*)$/s.exec(pair) ?? [];
      if (!key) throw new InputError(`--set takes KEY=VALUE, not "${pair}".`);
      return { ...earlier, [key]: value };
    },
  );
}

export async function withDevice<Result>(
  options: RuntimeOptions & { tuned?: boolean },
  work: (device: Device) => Promise<Result>,
): Promise<Result> {
  const device = await openDevice({ device: options.device, tuned: options.tuned, onNote: note });
  note(`Adapter: ${device.name}${device.cpu ? '. This is a CPU driver, far slower than a GPU.' : ''}`);
  try {
    return await work(device);
  } finally {
    device.destroy();
  }
}

/** What `profile` replaces, to watch a command. */
export interface Shell {
  withDevice: typeof withDevice;
  print(text: string): Promise<unknown>;
}

export const PLAIN: Shell = { withDevice, print };

/** I counts from 0 or from 1, as the scheduler does: 0/4 and 4/4 are the same shard. Returns whether an index is this shard's. */
export function shardOption(what: string): Option {
  return new Option('--shard <I/N>', `take every Nth of the ${what}; I counts from 0 or from 1`).argParser(
    (text: string) => {
      const [index, count] = (/^(\d+)\/(\d+)$/.exec(text) ?? []).slice(1).map(Number);
      if (!(count > 0 && index <= count))
        throw new InputError(`--shard takes I/N, with I from 0 to N, such as 2/8, not "${text}".`);
      return (position: number) => (position + 1) % count === index % count;
    },
  );
}

/** Parses an option's value as a whole number. */
export const wholeNumber = (flag: string, least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InputError(`${flag} takes a whole number from ${least} to ${most}, not "${text}".`);
};

/** A run that was stopped by a signal, after saving its state. */
export class Stopped extends Error {
  constructor(
    message: string,
    readonly exitCode: number,
  ) {
    super(message);
  }
}

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode && 2;
  const expected = error instanceof InputError || error instanceof RunError || error instanceof Stopped;
  // A failed system call names its path and its cause, and is no fault of the program.
  note(
    `versus: ${expected || 'syscall' in Object(error) ? (error as Error).message : ((error as Error).stack ?? error)}`,
  );
  return error instanceof Stopped ? error.exitCode : error instanceof InputError ? 2 : 1;
}

export async function runProgram(main: () => Promise<unknown>): Promise<void> {
  // A reader such as `head` may leave early.
  process.stdout.on('error', (error) => process.exit(error.code === 'EPIPE' ? 0 : report(error)));
  try {
    await main();
  } catch (error) {
    process.exitCode = report(error);
  }
}
