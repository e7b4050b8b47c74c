// One run of a table, in its folder: training it if it is missing, and reading what it predicted.

import { InputError } from '../errors';
import { Fields, parseJson, readText, type Store } from '../formats/files';
import type { Device } from '../gpu/device';
import { openCheckpoint } from '../models/checkpoint';
import type { SentenceRow } from '../tasks/columns';
import { swapped } from '../tasks/cort/rows';
import { TASKS } from '../tasks/run';
import type { Hooks } from '../train/loop';
import { LOG, RESULT, readManifest } from '../train/record';
import { checkGiven } from '../train/settings';
import type { Split } from '../train/split';
import type { Task } from '../train/task';
import { resolveSettings, train } from '../train/train';
import { estimateRun, type Rates } from './estimate';
import type { Host } from './host';
import { INCIDENTAL, type PlannedRun } from './runs';
import type { Test } from './tables';

export async function splitRows(task: Task, data: string, split: Split, host: Host): Promise<SentenceRow[]> {
  return (await task.read(await host.dataset(data, split, task.name), { labelled: true })) as SentenceRow[];
}

export async function testRows(
  task: Task,
  trainedOn: string,
  { data = trainedOn, whole, reversed }: Test,
  host: Host,
): Promise<SentenceRow[]> {
  const rows: SentenceRow[] = [];
  for (const split of whole ? (['train', 'valid', 'test'] as const) : (['test'] as const))
    rows.push(...(await splitRows(task, data, split, host)));
  return reversed ? rows.map(swapped) : rows;
}

function fileFor({ data, whole, reversed, decoding }: Test): string {
  const parts = ['predictions', whole && 'all', data, reversed && 'reversed', decoding === 'constrained' && decoding];
  return `${parts.filter(Boolean).join('-')}.jsonl`;
}

export async function readPredictions(store: Store, test: Test): Promise<object[] | undefined> {
  const source = await store.open(fileFor(test));
  const lines = source && (await readText(source)).trimEnd().split('\n');
  return lines?.map((line) => parseJson(line, Fields, `${source?.name}`));
}

export const writePredictions = (store: Store, test: Test, predictions: object[]): Promise<void> =>
  store.write(fileFor(test), predictions.map((prediction) => `${JSON.stringify(prediction)}\n`).join(''));

/** What a table needs of the run behind a row. */
export interface Run {
  /** Its folder. */
  name: string;
  /** False if a script has to make it. */
  runsHere: boolean;
  /** The seconds of training that are left, if that is known. */
  estimate(device: Device, rates: Rates): Promise<number | undefined>;
  predictions(test: Test): Promise<object[] | undefined>;
  /** Trains as far as is needed, and writes the predictions for these tests. */
  complete(device: Device, tests: Test[], hooks: Hooks): Promise<void>;
}

export class PaperRun implements Run {
  readonly name: string;
  readonly runsHere = true;
  private readonly store: Store;
  private readonly task: Task;

  constructor(
    private readonly plan: PlannedRun,
    private readonly host: Host,
  ) {
    this.name = plan.name;
    this.store = host.store(plan.name);
    this.task = TASKS[plan.task];
  }

  /** Throws if the folder holds another run than the planned one. */
  async finished(): Promise<boolean> {
    const { store, task, plan } = this;
    const manifest = await readManifest(store);
    if (!manifest) return false;
    const had: Record<string, unknown> = { ...manifest.inputs, ...task.schema.safeParse(manifest.settings).data };
    const wanted = { ...checkGiven(task.schema, plan.settings), set: undefined, ...plan.inputs };
    const changed = Object.entries(wanted).find(([key, value]) => !INCIDENTAL.includes(key) && had[key] !== value);
    if (!changed) return Boolean(await store.open(RESULT));
    const [key, value] = changed;
    throw new InputError(
      `${store.name} was trained with ${key} ${had[key] ?? 'unset'}, not ${value ?? 'unset'}. Choose another --out, or delete it.`,
    );
  }

  async estimate(device: Device, rates: Rates): Promise<number> {
    if (await this.finished()) return 0;
    const { checkpoint, data } = await this.material();
    const settings = resolveSettings(this.task, checkpoint, checkGiven(this.task.schema, this.plan.settings));
    const { steps, seconds } = await estimateRun(device, rates, this.task, checkpoint, settings, data);
    const log = await this.store.open(LOG);
    const done = log ? (await readText(log)).split('\n').length - 1 : 0;
    return seconds * Math.max(0, 1 - done / steps);
  }

  async complete(device: Device, tests: Test[], hooks: Hooks): Promise<void> {
    await this.train(device, hooks);
    for (const test of tests) await this.predict(device, test, hooks.signal);
  }

  /** Starts the run, continues it, or does nothing. */
  private async train(device: Device, hooks: Hooks): Promise<void> {
    if (await this.finished()) return;
    const { inputs, settings } = this.plan;
    const { kernels } = device;
    const material = await this.material();
    await this.host.whileTraining(this.store, (store) =>
      train(device, this.task, { ...material, store, settings, inputs, ...hooks }),
    );
    // A resumed run brings its own.
    device.kernels = kernels;
    device.pool.trim();
  }

  async predictions(test: Test): Promise<object[] | undefined> {
    return (await this.finished()) ? readPredictions(this.store, test) : undefined;
  }

  private async predict(device: Device, test: Test, signal?: AbortSignal): Promise<void> {
    if (await this.predictions(test)) return;
    const rows = await testRows(this.task, this.plan.inputs.data, test, this.host);
    const { precision, maxTokens } = this.plan.settings;
    const predictor = await this.host.load(this.store, device, { decoding: test.decoding, precision, maxTokens });
    try {
      await writePredictions(this.store, test, await predictor.predict(rows, { signal }));
    } finally {
      predictor.dispose();
      device.pool.trim();
    }
  }

  private async material() {
    const { task, plan, host } = this;
    const data = {
      train: await splitRows(task, plan.inputs.data, 'train', host),
      valid: await splitRows(task, plan.inputs.data, 'valid', host),
    };
    return { checkpoint: await openCheckpoint(host.model(plan.inputs.model)), data };
  }
}
