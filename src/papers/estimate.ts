// How long a run will take, from its arithmetic and the adapter's measured rates.

import { z } from 'zod';
import type { Device } from '../gpu/device';
import type { Checkpoint } from '../models/checkpoint';
import { sum } from '../numbers';
import { Predictor } from '../train/predictor';
import { Schedule } from '../train/schedule';
import type { TrainSettings } from '../train/settings';
import type { Data, Row, Task } from '../train/task';

export const Rates = z.object({
  /** Of a matmul at the model's shapes. */
  gflops: z.number().positive(),
  /** Of AdamW. */
  gbps: z.number().positive(),
});
export type Rates = z.output<typeof Rates>;

/** The share of the matmul's rate that a whole step keeps, apart from the optimizer. */
const EFFICIENCY = 0.85;
/** What AdamW and the norm move for each trained weight. */
const BYTES_PER_WEIGHT = 24;

export async function estimateRun(
  device: Device,
  rates: Rates,
  task: Task,
  checkpoint: Checkpoint,
  settings: TrainSettings,
  data: Data<Row>,
) {
  // Declaring weights takes no memory until they are used.
  const predictor = await Predictor.declare(device, task, checkpoint, settings, { trainable: true });
  const { model, parameters } = predictor;
  const { vocabularySize, hiddenSize, kind } = checkpoint.architecture;
  const size = (holds: (weight: (typeof parameters.tensors)[number]) => boolean) =>
    sum(parameters.tensors.filter(holds).map((weight) => weight.size));
  const [multiplied, trained] = [
    size(({ shape }) => shape[0] !== vocabularySize),
    size(({ requiresGrad }) => requiresGrad),
  ];
  predictor.dispose();

  const forwardFlops = (rows: Row[]) =>
    2 *
    sum(
      rows
        .map(model.encode)
        .map(
          ({ tokens, terms }) => tokens * multiplied + (kind === 'encoder' ? 0 : terms * vocabularySize * hiddenSize),
        ),
    );
  const train = [...data.train, ...(task.augment?.(data.train, settings) ?? [])];
  const { steps, stepsPerEpoch } = new Schedule(train, settings);
  const epochs = steps / stepsPerEpoch;
  const flops = 3 * epochs * forwardFlops(train) + Math.ceil(epochs) * forwardFlops(data.valid);
  return {
    steps,
    seconds: (flops / (EFFICIENCY * rates.gflops) + (steps * BYTES_PER_WEIGHT * trained) / rates.gbps) / 1e9,
  };
}
