// One run of a baseline with no transformer, in its folder: its predictions, and how it did on validation.

import { z } from 'zod';
import { InputError } from '../errors';
import { Fields, formatJson, readJson } from '../formats/files';
import type { Device } from '../gpu/device';
import { openCheckpoint } from '../models/checkpoint';
import { TASKS } from '../tasks/run';
import type { Hooks } from '../train/loop';
import { FORMAT, RESULT } from '../train/record';
import { type Given, TrainSettings } from '../train/settings';
import { capsule } from './baselines/capsule';
import { opinionCrf, relationCrf } from './baselines/feature-crf';
import { type Baseline, fit } from './baselines/fit';
import { rule } from './baselines/rule';
import type { Host } from './host';
import { type Run, readPredictions, splitRows, testRows, writePredictions } from './paper-run';
import { describeChanges, modelNamed, slug } from './runs';
import type { Classical, Test } from './tables';

/** By task and name. The rest are scikit-learn's, which bench/classifiers.mjs runs. */
const BASELINES: Record<string, Record<string, Baseline | undefined>> = {
  cort: { Rule: rule, 'Feature CRF': opinionCrf, 'RNN-Capsule': capsule },
  gcre: { 'Feature CRF': relationCrf },
};

export const encoderOf = (task: string, { name }: Classical): string | undefined => BASELINES[task][name]?.model;

export class BaselineRun implements Run {
  readonly name: string;
  private readonly baseline: Baseline | undefined;

  constructor(
    private readonly task: string,
    private readonly classical: Classical,
    private readonly seed: number,
    private readonly given: Given,
    private readonly host: Host,
  ) {
    const { name, data, model } = classical;
    this.baseline = BASELINES[task][name];
    // Both papers have a feature CRF.
    this.name = [task === 'gcre' && task, slug(name), model && modelNamed(model)[0], data, seed && `seed-${seed}`]
      .filter(Boolean)
      .join('-');
  }

  get runsHere(): boolean {
    return this.baseline !== undefined;
  }

  async estimate(): Promise<undefined> {}

  async predictions(test: Test): Promise<object[] | undefined> {
    const store = this.host.store(this.name);
    const source = await store.open(RESULT);
    if (!source) return undefined;
    const { inputs } = await readJson(source, z.object({ inputs: Fields }));
    if (this.baseline && (inputs.set ?? '') !== describeChanges(this.given))
      throw new InputError(
        `${store.name} was run with ${inputs.set ?? 'no --set'}. Choose another --out, or delete it.`,
      );
    return readPredictions(store, test);
  }

  /** No model is kept, so it answers every test that any table has for it, whichever are asked for. */
  async complete(device: Device, _: Test[], { signal, onProgress }: Hooks): Promise<void> {
    const { host, classical, given, seed } = this;
    const [task, baseline, { data, model }] = [TASKS[this.task], this.baseline as Baseline, classical];
    const tests: Test[] = this.task === 'cort' ? [{}, { reversed: true }] : [{}];
    const settings = TrainSettings.parse({ epochs: 1, lr: 1, ...baseline.recipe, seed, ...given });
    const lesson = {
      task,
      settings,
      signal,
      data: { train: await splitRows(task, data, 'train', host), valid: await splitRows(task, data, 'valid', host) },
      checkpoint: model ? await openCheckpoint(host.model(model)) : undefined,
    };
    const { predictions, validations, best } = await fit(
      device,
      baseline,
      lesson,
      await Array.fromAsync(tests, (test) => testRows(task, data, test, host)),
    );
    onProgress?.({ kind: 'validation', best: true, ...best });
    const store = host.store(this.name);
    for (const [i, test] of tests.entries()) await writePredictions(store, test, predictions[i]);
    const inputs = { data, model, set: describeChanges(given) || undefined };
    const curve = validations.map(({ scores }) => scores[task.selectBy]);
    await store.write(
      RESULT,
      formatJson({ format: FORMAT, task: task.name, inputs, settings: baseline.recipe && settings, best, curve }),
    );
  }
}
