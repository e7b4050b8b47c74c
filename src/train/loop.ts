// The training loop of every task: steps, validation and checkpoints.

import { InputError, RunError } from '../errors';
import type { Store } from '../formats/files';
import { isCpu } from '../gpu/adapter';
import { weightsByName } from '../models/checkpoint';
import { AdamW } from '../nn/adamw';
import { sum } from '../numbers';
import { CURVES, drawCurves } from './curves';
import type { Predictor } from './predictor';
import { CHECKPOINT, LOG, loadProgress, type Position, rewindLog, saveProgress } from './record';
import { Schedule } from './schedule';
import { bestOf, sinceBest, type Validation } from './selection';
import type { TrainSettings } from './settings';
import { type StepResult, takeStep } from './step';
import type { Data, Example, Row } from './task';

export type Progress =
  | { kind: 'note'; text: string }
  | { kind: 'step'; step: number; steps: number; epoch: number; loss: number; tokens: number; seconds: number }
  | ({ kind: 'validation'; best: boolean } & Validation);

export interface Hooks {
  /** Stops training after the current step, with a checkpoint. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

/** More than enough halvings to take the loss scale to 1. */
const MAX_SKIPS_IN_A_ROW = 30;

export class Loop<S extends TrainSettings, R extends Row, E extends Example, Prediction> {
  private readonly optimizer: AdamW;
  private readonly schedule: Schedule<R>;
  private position: Position = { step: 0, validations: [], seconds: 0 };
  /** Steps that the GPU has been given, and that are not logged yet. */
  private readonly pending: { step: number; tokens: number; result: Promise<StepResult> }[] = [];
  private losses: number[] = [];
  private skips = 0;
  private clock = performance.now();
  private savedAt = performance.now();

  constructor(
    private readonly predictor: Predictor<S, R, E, Prediction>,
    private readonly data: Data<R>,
    private readonly store: Store,
    private readonly hooks: Hooks,
  ) {
    const { beta1, beta2, eps, weightDecay, clipNorm } = predictor.settings;
    this.optimizer = new AdamW(predictor.parameters, { beta1, beta2, eps, weightDecay, clipNorm });
    this.schedule = new Schedule(data.train, predictor.settings);
  }

  /** Continues from the store's checkpoint. Returns false if there is none. */
  async resume(): Promise<boolean> {
    const position = await loadProgress(this.store, this.state());
    if (!position) return false;
    this.position = position;
    this.predictor.parameters.changed();
    this.hooks.onProgress?.({ kind: 'note', text: `Resuming after step ${position.step} of ${this.schedule.steps}.` });
    return true;
  }

  async run(): Promise<Position & { stoppedEarly: boolean }> {
    const { position, schedule, hooks, predictor } = this;
    const { patience = Number.POSITIVE_INFINITY } = predictor.settings;
    this.losses = await rewindLog(this.store, position.step);
    this.lap();
    try {
      for (;;) {
        const due = schedule.validatesAfter(position.step);
        if (due && position.validations.at(-1)?.step !== position.step) await this.validate();
        if (position.step === schedule.steps) return { ...position, stoppedEarly: false };
        if (due && sinceBest(position.validations, predictor.task) >= patience)
          return { ...position, stoppedEarly: true };
        hooks.signal?.throwIfAborted();
        await this.step();
        if (performance.now() - this.savedAt >= 60_000 * predictor.settings.checkpointMinutes) await this.checkpoint();
      }
    } catch (error) {
      if (hooks.signal?.aborted && error === hooks.signal.reason) await this.checkpoint();
      throw error;
    }
  }

  dispose(): void {
    this.optimizer.dispose();
  }

  private state() {
    const own = this.predictor.parameters.slots.filter(({ fromBase }) => !fromBase);
    return new Map([...weightsByName(own), ...this.optimizer.tensors()]);
  }

  /** Seconds since the last call. */
  private lap(): number {
    const seconds = (performance.now() - this.clock) / 1000;
    this.clock = performance.now();
    this.position.seconds += seconds;
    return seconds;
  }

  private async step(): Promise<void> {
    const { model, settings, parameters } = this.predictor;
    const { device } = parameters;
    const step = ++this.position.step;
    const { examples, random } = this.predictor.examplesAt(this.schedule, step);
    const lossOf = (part: E[]) => model.loss(part, random);
    const tokens = sum(examples.map((example) => example.tokens));
    const result = device.step({ kind: 'train', tokens }, () =>
      takeStep(this.optimizer, examples, lossOf, this.schedule.learningRate(step), settings.maxTokens),
    );
    // It is awaited in its turn, unless an earlier step fails first.
    result.catch(() => {});
    this.pending.push({ step, tokens, result });
    // A GPU works on one step while the host records the next. A CPU driver has no idle time to fill.
    await this.logAllBut(isCpu(device.adapter) || device.stepRunner ? 0 : 1);
  }

  private async logAllBut(unfinished: number): Promise<void> {
    const { schedule, predictor } = this;
    for (const { step, tokens, result } of this.pending.splice(0, this.pending.length - unfinished)) {
      const { loss, gradNorm, lossScale, skipped } = await result;
      const half = predictor.parameters.precision === 'f16';
      this.skips = skipped ? this.skips + 1 : 0;
      if (!Number.isFinite(loss) || this.skips > MAX_SKIPS_IN_A_ROW) {
        const what = Number.isFinite(loss) ? 'The gradients are no longer finite' : `The loss is ${loss}`;
        throw new RunError(
          `${what} at step ${step}. Train again with a lower --lr${half ? ', or with --precision f32' : ''}.`,
        );
      }
      const epoch = schedule.epoch(step);
      const line = {
        step,
        loss,
        epoch,
        lr: schedule.learningRate(step),
        tokens,
        ...(skipped ? { skipped } : { gradNorm }),
        ...(half && { lossScale }),
      };
      this.losses.push(loss);
      await this.store.append(LOG, `${JSON.stringify(line)}\n`);
      this.hooks.onProgress?.({ kind: 'step', step, steps: schedule.steps, epoch, loss, tokens, seconds: this.lap() });
    }
  }

  private async validate(): Promise<void> {
    const { position, predictor } = this;
    await this.logAllBut(0);
    const scores = await predictor.evaluate(this.data.valid, { signal: this.hooks.signal });
    const { selectBy } = predictor.task;
    if (typeof scores[selectBy] !== 'number')
      throw new InputError(`The task's scores have no number named ${selectBy}, its selectBy.`);
    const validation = { step: position.step, epoch: this.schedule.epoch(position.step), scores };
    position.validations.push(validation);
    const best = bestOf(position.validations, predictor.task) === validation;
    if (best) await predictor.save(this.store);
    // An older checkpoint would resume without knowing of the model that is now saved.
    if (best && position.step < this.schedule.steps && (await this.store.open(CHECKPOINT))) await this.checkpoint();
    await this.store.write(CURVES, drawCurves(this.losses, position.validations, predictor.task));
    this.lap();
    this.hooks.onProgress?.({ kind: 'validation', best, ...validation });
  }

  private async checkpoint(): Promise<void> {
    await this.logAllBut(0);
    await saveProgress(this.store, this.state(), this.position);
    this.lap();
    this.savedAt = performance.now();
  }
}
