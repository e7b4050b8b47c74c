// What every command shares: its streams, its device, its signals and its exit code.

import { constants } from 'node:os';
import { CommanderError } from 'commander';
import { InputError, RunError } from '../errors';
import type { Device } from '../gpu/device';
import { type DeviceOptions, openDevice } from '../node/device';
import { printable } from './format';

export const note = (text: string): void => void process.stderr.write(`${printable(text)}\n`);

/** Waits for a slow reader, so that output does not pile up in memory. */
export const write = (text: string): Promise<unknown> => new Promise((resolve) => process.stdout.write(text, resolve));

export const print = (text: string): Promise<unknown> => write(`${text}\n`);

export const printJson = (value: unknown) => print(JSON.stringify(value, null, 2));

export async function withDevice<Result>(
  options: Pick<DeviceOptions, 'device' | 'emulate' | 'tuned'>,
  work: (device: Device) => Promise<Result>,
): Promise<Result> {
  const device = await openDevice({
    device: options.device,
    emulate: options.emulate,
    tuned: options.tuned,
    onNote: note,
  });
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

/** A run that was stopped by a signal, after saving its state. */
class Stopped extends Error {
  constructor(
    message: string,
    readonly exitCode: number,
  ) {
    super(message);
  }
}

/** SIGHUP comes when the terminal closes. */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Turns those signals into a request to stop. A repeat is ignored, since npm and shells pass one Ctrl-C on twice. */
export async function untilSignalled<Result>(
  cure: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const stop = (name: (typeof SIGNALS)[number]) => {
    if (!controller.signal.aborted) note('\nStopping after this step, with a checkpoint.');
    controller.abort(new Stopped(`Stopped. To continue, ${cure}.`, 128 + constants.signals[name]));
  };
  for (const name of SIGNALS) process.on(name, stop);
  try {
    return await work(controller.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, stop);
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
  process.stdout.on('error', (error: NodeJS.ErrnoException) =>
    process.exit(error.code === 'EPIPE' ? 0 : report(error)),
  );
  // Notes may have nowhere to go, as when Ctrl-C ends `tee` first. The work goes on, so that it can save.
  process.stderr.on('error', () => {});
  try {
    await main();
  } catch (error) {
    process.exitCode = report(error);
  }
}
