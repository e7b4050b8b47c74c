// What every command shares: its streams, its device, its signals and its exit code.

import { constants } from 'node:os';
import { CommanderError } from 'commander';
import { InputError, RunError } from '../errors';
import type { Device } from '../gpu/device';
import { openDevice } from '../node/device';
import { printable } from './format';
import type { RuntimeOptions } from './options';

export const note = (text: string): void => void process.stderr.write(`${printable(text)}\n`);

/** Waits for a slow reader, so that output does not pile up in memory. */
export const print = (text: string): Promise<unknown> =>
  new Promise((resolve) => process.stdout.write(`${text}\n`, resolve));

export const printJson = (value: unknown) => print(JSON.stringify(value, null, 2));

export async function withDevice<Result>(
  options: RuntimeOptions & { tuned?: boolean },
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

/** Turns SIGINT and SIGTERM into a request to stop. A repeat is ignored, since npm and shells pass one Ctrl-C on twice. */
export async function untilSignalled<Result>(
  cure: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const stop = (name: 'SIGINT' | 'SIGTERM') => {
    if (!controller.signal.aborted) note('\nStopping after this step, with a checkpoint.');
    controller.abort(new Stopped(`Stopped. To continue, ${cure}.`, 128 + constants.signals[name]));
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  try {
    return await work(controller.signal);
  } finally {
    process.off('SIGINT', stop).off('SIGTERM', stop);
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
