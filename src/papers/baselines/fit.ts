// What the baselines with no transformer share. They train in minutes, so they keep only their predictions.

import type { Tensor } from '../../autograd/tensor';
import type { Device } from '../../gpu/device';
import type { Checkpoint } from '../../models/checkpoint';
import { AdamW } from '../../nn/adamw';
import { Parameters } from '../../nn/parameters';
import { Random } from '../../nn/random';
import type { SentenceRow } from '../../tasks/columns';
import { splitByTokens } from '../../text/batches';
import { Schedule } from '../../train/schedule';
import { bestOf, type Validation } from '../../train/selection';
import type { TrainSettings } from '../../train/settings';
import { takeStep } from '../../train/step';
import type { Data, Example, Task } from '../../train/task';

export interface Learner<E extends Example = Example> {
  encode(row: SentenceRow): E;
  /** Without it, there is nothing to learn. */
  loss?(examples: E[], random: Random): Tensor;
  predict(examples: E[]): Promise<object[]>;
}

export interface Baseline {
  /** Chosen on validation. */
  recipe?: Partial<TrainSettings>;
  /** The encoder whose token embeddings it reads, if any. */
  model?: string;
  /** Declares and fills its weights. */
  build(parameters: Parameters, rows: SentenceRow[], random: Random, checkpoint?: Checkpoint): Promise<Learner>;
}

export interface Lesson {
  task: Task;
  data: Data<SentenceRow>;
  settings: TrainSettings;
  checkpoint?: Checkpoint;
  signal?: AbortSignal;
}

/** Returns the predictions for each of `tests` from the epoch that did best on validation. */
export async function fit(device: Device, baseline: Baseline, lesson: Lesson, tests: SentenceRow[][]) {
  const { task, data, settings, checkpoint, signal } = lesson;
  const parameters = new Parameters(device, { trainable: true });
  let optimizer: AdamW | undefined;
  try {
    const learner = await baseline.build(parameters, data.train, new Random(settings.seed, 'weights'), checkpoint);
    const [train, valid, ...others] = [data.train, data.valid, ...tests].map((rows) => rows.map(learner.encode));
    const answer = async (examples: Example[]) =>
      (
        await Array.fromAsync(
          splitByTokens(examples, ({ tokens }) => tokens, settings.maxTokens),
          learner.predict,
        )
      ).flat();
    const validations: Validation[] = [];
    let predictions: object[][] = [];
    const validate = async (step: number, epoch: number) => {
      const validation = { step, epoch, scores: task.score(data.valid, await answer(valid)) };
      validations.push(validation);
      if (bestOf(validations, task) === validation) predictions = await Array.fromAsync(others, answer);
    };

    const { loss } = learner;
    if (!loss) await validate(0, 0);
    else {
      const { weightDecay, clipNorm } = settings;
      optimizer = new AdamW(parameters, { weightDecay, clipNorm });
      const schedule = new Schedule(train, settings);
      for (let step = 1; step <= schedule.steps; step++) {
        signal?.throwIfAborted();
        const random = new Random(settings.seed, 'step', step);
        await takeStep(
          optimizer,
          schedule.batch(step),
          (part) => loss(part, random),
          schedule.learningRate(step),
          settings.maxTokens,
        );
        if (schedule.validatesAfter(step)) await validate(step, schedule.epoch(step));
      }
    }
    return { predictions, validations, best: bestOf(validations, task) };
  } finally {
    optimizer?.dispose();
    parameters.dispose();
  }
}
