// The options that several commands have.

import { type Command, Option } from 'commander';
import { InputError } from '../errors';
import type { Reading } from '../formats/files';
import { emulatedNamed } from '../gpu/emulate/emulate';
import { EMULATED } from '../gpu/emulate/gpus';
import { DEFAULT_MAX_TOKENS, type Given } from '../train/settings';
import { note } from './shell';

export interface AdapterOptions {
  device?: string;
  emulate?: string;
}

export interface RuntimeOptions extends AdapterOptions {
  precision?: string;
  maxTokens?: string;
}

export const deviceOption = () =>
  new Option('--device <name>', 'cpu, a number from "versus devices", or part of a name').env('VERSUS_DEVICE');

export const emulateOption = () =>
  new Option('--emulate <gpu>', `run a GPU's kernels on a CPU driver: ${EMULATED.join(', ')}`)
    .env('VERSUS_EMULATE')
    .argParser((name) => name && emulatedNamed(name));

export const precisionOption = (usual: string) =>
  new Option('--precision <type>', `default: ${usual}`).choices(['auto', 'f32', 'f16']);

export function withRuntimeOptions(command: Command, precision = 'auto'): Command {
  return command
    .addOption(deviceOption())
    .addOption(emulateOption())
    .addOption(precisionOption(precision))
    .option(
      '--max-tokens <count>',
      `run a batch with more tokens in parts, to bound memory (default: ${DEFAULT_MAX_TOKENS})`,
    );
}

export type TableOptions = Pick<Reading, 'encoding' | 'sheet'>;

export const withTableOptions = (command: Command): Command =>
  command
    .option('--encoding <name>', "a text file's, such as windows-1252 or utf-16 (default: utf-8)")
    .option('--sheet <name>', "a workbook's; by default, every visible one that has the columns");

export const readingOf = ({ encoding, sheet }: TableOptions): Reading => ({ encoding, sheet, onNote: note });

function shapeOf(text: string): number[] {
  const shape = text.split(/[x×]/i).map(Number);
  if (shape.every((length) => Number.isInteger(length) && length > 0)) return shape;
  throw new InputError(`--shape takes whole numbers joined by x, such as MxNxK for matmul, not "${text}".`);
}

/** Items are separated by commas, or the option is repeated. */
export const listOption = <Item>(flags: string, description: string, parse: (text: string) => Item) =>
  new Option(flags, `${description}; a list takes commas`).argParser((text, earlier: Item[] = []) => [
    ...earlier,
    ...text.split(',').map((item) => parse(item.trim())),
  ]);

const SHAPE = 'in place of the usual shapes: MxNxK for matmul, ROWSxWIDTH, BATCHxLENGTH, ...';

export const shapesOption = () => listOption('--shape <shapes>', SHAPE, shapeOf);

export const shapeOption = () =>
  new Option('--shape <shape>', SHAPE).argParser((text: string, earlier?: number[]) => {
    if (earlier) throw new InputError('Give --shape only once.');
    return shapeOf(text);
  });

export function setOption(description: string): Option {
  return new Option('--set <key=value>', `${description}; may be repeated`).argParser(
    (pair: string, earlier: Given = {}) => {
      const [, key, value] = /^(.+?)=(.*)$/s.exec(pair) ?? [];
      if (!key) throw new InputError(`--set takes KEY=VALUE, not "${pair}".`);
      return { ...earlier, [key]: value };
    },
  );
}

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
