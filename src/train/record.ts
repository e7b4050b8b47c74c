// The files in which a run records itself. docs/training.md describes them.

import { z } from 'zod';
import type { Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { Fields, type Folder, parseJson, readJson, readText, type Store } from '../formats/files';
import { readSafetensors, writeSafetensors } from '../formats/safetensors';
import { restore } from '../models/checkpoint';
import { range } from '../numbers';
import { TOKENIZER_RULES } from '../text/definition';

export const FORMAT = 1;
export const Format = z.literal(FORMAT, `This release reads format ${FORMAT}; a later format needs a newer versus`);

/** A run keeps the rules by which its tokenizer's files were first read. */
export const TokenizerRules = z.int().min(1).max(TOKENIZER_RULES).default(1);

export const MANIFEST = 'run.json';
export const RESULT = 'result.json';
export const LOG = 'log.jsonl';
export const CHECKPOINT = 'checkpoint.safetensors';

export const finishedRun = (name: string): InputError =>
  new InputError(`${name} holds a finished run. Choose another --out.`);

/** Everything that a run's bits depend on. */
export const Manifest = z.object({
  format: Format,
  task: z.string(),
  /** Where the model and the data came from, as the user named them. */
  inputs: z.record(z.string(), z.string()),
  settings: Fields,
  /** SHA-256 of the tokenized data. */
  data: z.string(),
  adapter: z.object({ name: z.string(), driver: z.string() }),
  kernels: Fields,
  tokenizerRules: TokenizerRules,
  /** The model's commit on the hub and, under LoRA, the digest of its weights. */
  base: z.object({ revision: z.string().optional(), digest: z.string().optional() }).default({}),
});
export type Manifest = z.output<typeof Manifest>;

export async function readManifest(folder: Folder): Promise<Manifest | undefined> {
  const source = await folder.open(MANIFEST);
  return source && readJson(source, Manifest);
}

/** Settings that do not change what a step learns, or are the cure for running out of memory. */
export const MAY_CHANGE = ['checkpointMinutes', 'maxTokens', 'patience'];

export function assertSameRun(folder: Folder, before: Manifest, now: Manifest): void {
  const fields = ({ task, inputs, settings }: Manifest): Record<string, unknown> => ({
    task,
    model: inputs.model,
    ...settings,
  });
  const [was, is] = [fields(before), fields(now)];
  const show = (value: unknown) => JSON.stringify(value) ?? 'unset';
  const differences = Object.keys({ ...was, ...is })
    .filter((key) => !MAY_CHANGE.includes(key) && show(was[key]) !== show(is[key]))
    .map((key) => `${key} was ${show(was[key])} and is now ${show(is[key])}`);
  if (!differences.length && before.data !== now.data) differences.push('its data or its tokenizer has changed');
  if (differences.length)
    throw new InputError(
      `Cannot resume ${folder.name}: ${differences.join('; ')}. Undo that, or choose another --out.`,
    );
}

export const Position = z.object({
  /** Steps taken. */
  step: z.int().nonnegative(),
  validations: z.array(z.object({ step: z.int(), epoch: z.int(), scores: Fields })),
  /** Seconds spent, over all the run's processes. */
  seconds: z.number(),
});
export type Position = z.output<typeof Position>;

export function saveProgress(store: Store, tensors: Map<string, Tensor>, position: Position): Promise<void> {
  return store.write(
    CHECKPOINT,
    writeSafetensors(tensors, { versus: JSON.stringify({ format: FORMAT, ...position }) }),
  );
}

/** Where the run's checkpoint is at, if it has one. Restores these tensors from it. */
export async function loadProgress(store: Folder, tensors = new Map<string, Tensor>()): Promise<Position | undefined> {
  const source = await store.open(CHECKPOINT);
  if (!source) return undefined;
  const file = await readSafetensors(source);
  const position = parseJson(
    file.metadata.versus ?? '{}',
    z.object({ format: Format, ...Position.shape }),
    source.name,
  );
  await restore(tensors, source.name, (name) => file.tensors.get(name));
  return position;
}

/** A whole line for each step. */
export async function readLog(folder: Folder): Promise<string[]> {
  const source = await folder.open(LOG);
  return source ? ((await readText(source)).match(/.*\n/g) ?? []) : [];
}

/** Drops the lines of steps that were logged after the checkpoint, and so will be taken again. Returns the others' losses. */
export async function rewindLog(store: Store, steps: number): Promise<number[]> {
  const lines = steps ? (await readLog(store)).slice(0, steps) : [];
  await store.write(LOG, lines.join(''));
  return range(steps).map((i) => Number(/"loss":([^,}]+)/.exec(lines[i])?.[1]));
}
