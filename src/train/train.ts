// Trains a task from a pretrained checkpoint into a store, or continues the run that the store holds.

import { check, checkOptions, HOOKS, having, listOf, OBJECT, optional } from '../arguments';
import { InputError } from '../errors';
import { type ByteSource, formatJson, SOURCE, type Store, sha256, validate } from '../formats/files';
import { usableChoice } from '../gpu/choice';
import { DEVICE, type Device } from '../gpu/device';
import { baseDigest } from '../models/adapter';
import { assertFits, type Checkpoint, OPENED_CHECKPOINT, openCheckpoint } from '../models/checkpoint';
import { sum } from '../numbers';
import { TOKENIZER_RULES } from '../text/definition';
import { type Hooks, Loop } from './loop';
import { Predictor } from './predictor';
import {
  assertSameRun,
  CHECKPOINT,
  FORMAT,
  finishedRun,
  MANIFEST,
  type Manifest,
  RESULT,
  readManifest,
} from './record';
import { bestOf, type Validation } from './selection';
import { checkGiven, type Given, type TrainSettings } from './settings';
import { holdOut } from './split';
import { type Data, type Example, ROW, type Row, type Scores, TASK, type Task } from './task';

export interface TrainOptions<R> extends Hooks {
  checkpoint: Checkpoint;
  data: Data<R>;
  store: Store;
  /** A resumed run takes the others from its own record, and a new one from the task's defaults. */
  settings?: Given;
  /** What the user called the model and the data, for the record. */
  inputs?: Record<string, string>;
}

const REQUIRED = {
  checkpoint: OPENED_CHECKPOINT,
  data: having('{ train, valid }, as from readData', 'train', 'valid'),
  store: having('a store, as from withRunFolder', 'open', 'write'),
};

export interface TrainResult {
  format: number;
  task: string;
  settings: Given;
  adapter: Manifest['adapter'];
  kernels: Manifest['kernels'];
  rows: { train: number; valid: number; truncated: number };
  steps: number;
  /** Whether `patience` ended it. */
  stoppedEarly?: boolean;
  seconds: number;
  /** The saved model's step, epoch and validation scores. */
  best: Omit<Validation, 'scores'>;
  scores: Scores;
  validations: Validation[];
}

/** Without `valid`, a tenth of the sentences is held out. */
export async function readData<R extends Row>(
  task: Pick<Task<TrainSettings, R>, 'read'>,
  train: ByteSource,
  valid?: ByteSource,
  columns?: Given,
): Promise<Data<R>> {
  check('readData', 'the task', task, having('a task, such as cort', 'read'));
  check('readData', 'the training table', train, SOURCE);
  check('readData', 'the validation table', valid, optional(SOURCE));
  const read = (source: ByteSource) => task.read(source, { labelled: true, columns });
  return valid ? { train: await read(train), valid: await read(valid) } : holdOut(await read(train));
}

const LORA_LR = 6e-4;

export function resolveSettings<S extends TrainSettings>(
  task: Pick<Task<S>, 'schema' | 'defaults'>,
  checkpoint: Checkpoint,
  given: Given,
  before?: Given,
  rows: readonly Row[] = [],
): S {
  if (before) return validate(task.schema, { ...before, ...given }, 'Settings') as S;
  const { epochs, ...defaults } = task.defaults(checkpoint, given as Partial<S>, rows);
  // Adapters start from nothing and are few, so they take a far higher rate.
  if (given.lora) defaults.lr = LORA_LR;
  const base = { ...defaults, epochs: given.maxSteps ? undefined : epochs };
  return validate(task.schema, { ...base, ...given }, 'Settings') as S;
}

/** Encodes every row once, which also finds any that the model cannot take before training starts. */
async function survey<R>({ train, valid }: Data<R>, encode: (row: R) => Example) {
  const all = [...train, ...valid];
  const rows = { train: train.length, valid: valid.length, truncated: 0 };
  let [digest, validTerms] = [JSON.stringify(rows), 0];
  for (let first = 0; first < all.length; first += 1024) {
    const examples = all.slice(first, first + 1024).map((row) => encode(row));
    rows.truncated += examples.filter(({ truncated }) => truncated).length;
    validTerms += sum(examples.slice(Math.max(0, train.length - first)).map(({ terms }) => terms));
    digest = await sha256(digest + JSON.stringify(examples));
  }
  if (!validTerms) throw new InputError('The validation rows have nothing to score. Add more text, or give --valid.');
  return { rows, digest };
}

/** A resumed run has the same bits only on the adapter and the kernels that it began with. */
function adoptKernels(device: Device, { adapter, kernels }: Manifest, note: (text: string) => void): void {
  const choice = usableChoice(kernels, device.kernels);
  if (choice && adapter.name === device.name && adapter.driver === device.driver) {
    device.kernels = choice;
    return;
  }
  const origin = choice ? `on ${adapter.name}, ${adapter.driver}` : 'with the kernels of an earlier release';
  note(`This run began ${origin}. From here on, its rounding will differ.`);
}

/** A resumed run goes back to the commit that it began on, if the model's branch has moved since. */
async function atRevision(checkpoint: Checkpoint, before?: Manifest): Promise<Checkpoint> {
  const { origin, at } = checkpoint.folder;
  const { revision } = before?.base ?? {};
  if (!revision || !at || origin?.().revision === revision || !before?.inputs.model.includes(String(origin?.().path)))
    return checkpoint;
  return openCheckpoint({ ...at(revision), name: checkpoint.folder.name });
}

export async function train<S extends TrainSettings, R extends Row, E extends Example, Prediction>(
  device: Device,
  task: Task<S, R, E, Prediction>,
  options: TrainOptions<R>,
): Promise<TrainResult> {
  check('train', 'the device', device, DEVICE);
  check('train', 'the task', task, TASK);
  checkOptions('train', options, { ...REQUIRED, settings: OBJECT, inputs: OBJECT, ...HOOKS });
  for (const [name, rule] of Object.entries(REQUIRED)) check('train', name, options[name as keyof object], rule);
  const { data, store, settings: given = {}, inputs, ...hooks } = options;
  for (const split of ['train', 'valid'] as const) {
    check('train', `data.${split}`, data[split], listOf(ROW));
    if (!data[split].length) throw new InputError(`train: data.${split} has no rows.`);
  }
  const note = (text: string) => hooks.onProgress?.({ kind: 'note', text });
  if (await store.open(RESULT)) throw finishedRun(store.name);
  const before = await readManifest(store);
  const checkpoint = await atRevision(options.checkpoint, before);
  const settings = resolveSettings(
    task,
    checkpoint,
    checkGiven(task.schema, given),
    before?.task === task.name ? before.settings : undefined,
    [...data.train, ...data.valid],
  );
  if (before && settings.precision === 'auto') settings.precision = before.settings.precision as S['precision'];
  settings.precision = device.resolve(settings.precision);

  const adapter = { name: device.name, driver: device.driver };
  if (before) adoptKernels(device, before, note);

  const { tokenizerRules = TOKENIZER_RULES } = before ?? {};
  const predictor = await Predictor.declare(device, task, checkpoint, settings, { trainable: true, tokenizerRules });
  const { parameters, model } = predictor;
  let loop: Loop<S, R, E, Prediction> | undefined;
  try {
    assertFits(checkpoint, parameters);
    const whole = [...data.train, ...(task.augment?.(data.train, settings) ?? [])];
    const augmented = { ...data, train: whole.flatMap((row) => model.split?.(row) ?? [row]) };
    if (!augmented.train.length) throw new InputError('The training rows have nothing to learn from. Add more text.');
    const { rows, digest } = await survey(augmented, (row) => model.encode(row));
    const manifest: Manifest = {
      format: FORMAT,
      task: task.name,
      inputs: { model: checkpoint.folder.name, ...inputs },
      settings,
      data: digest,
      adapter,
      kernels: device.kernels,
      tokenizerRules,
      base: { revision: checkpoint.folder.origin?.().revision },
    };
    // A setting that is newer than the run had its default then.
    if (before)
      assertSameRun(
        store,
        { ...before, settings: task.schema.safeParse(before.settings).data ?? before.settings },
        manifest,
      );
    note(`${rows.train} rows to train on and ${rows.valid} to validate on, in ${settings.precision}.`);
    if (rows.truncated) note(`${rows.truncated} rows were too long for the model, and were shortened.`);

    loop = new Loop(predictor, augmented, store, hooks);
    await predictor.initialize({ resumed: Boolean(before && (await loop.resume())) });
    if (settings.lora) manifest.base.digest = await baseDigest(parameters, checkpoint);
    if (before?.base.digest && before.base.digest !== manifest.base.digest)
      throw new InputError(
        `Cannot resume ${store.name}: the weights in ${checkpoint.folder.name} have changed. Undo that, or choose another --out.`,
      );
    await store.write(MANIFEST, formatJson(manifest));
    const { step, seconds, validations, stoppedEarly } = await loop.run();

    const { scores, ...best } = bestOf(validations, task);
    const result: TrainResult = {
      format: FORMAT,
      task: task.name,
      settings: { ...manifest.inputs, ...settings },
      adapter,
      kernels: device.kernels,
      rows,
      steps: step,
      ...(stoppedEarly && { stoppedEarly }),
      seconds,
      best,
      scores,
      validations,
    };
    await store.write(RESULT, formatJson(result));
    await store.remove(CHECKPOINT);
    return result;
  } finally {
    loop?.dispose();
    predictor.dispose();
  }
}
