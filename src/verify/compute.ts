// Runs a checkpoint on a reference's inputs, computing no more than the reference expects.

import { scope } from '../autograd/tape';
import { type Shape, type Tensor, tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { type Checkpoint, loadWeights } from '../models/checkpoint';
import { languageLoss } from '../models/loss';
import type { Backbone, Head } from '../models/model';
import { plainName } from '../models/model';
import { type Parameters, sliceOf } from '../nn/parameters';
import { splitByTokens } from '../text/batches';
import { accumulate } from '../train/step';
import type { ReferenceInputs } from './inputs';

const F16_LOSS_SCALE = 256;

/** A `perToken` tensor is packed, and has the shape of its padded counterpart. */
export interface Computed {
  shape: Shape;
  perToken?: boolean;
  read(): Promise<ArrayLike<number>>;
}

export const isGradient = (name: string): boolean => name.startsWith('grad.');
export const needsLabels = (name: string): boolean => name === 'loss' || isGradient(name);

async function activations(
  { device }: Parameters,
  backbone: Backbone,
  head: Head | undefined,
  inputs: ReferenceInputs,
  expected: string[],
  maxTokens: number,
) {
  const packed = new Map<string, Float32Array>();
  let done = 0;
  for (const part of splitByTokens(inputs.batch, ({ tokens }) => tokens, maxTokens)) {
    const reads: Promise<void>[] = [];
    const keep = (name: string, value: Tensor) => {
      if (!expected.includes(name)) return;
      const [whole, start] = [
        packed.get(name) ?? new Float32Array(inputs.places.length * value.width),
        done * value.width,
      ];
      packed.set(name, whole);
      reads.push(value.read().then((values) => whole.set(values, start)));
    };
    done += scope(device, () => {
      let layer = 0;
      const hidden = backbone(part, { onHidden: (states) => keep(`hidden_states.${layer++}`, states) });
      keep('last_hidden_state', hidden);
      if (head && expected.includes('logits')) keep('logits', head(hidden));
      return hidden.shape[0];
    });
    await Promise.all(reads);
  }
  return [...packed].map(([name, values]): [string, Computed] => [
    name,
    { shape: [...inputs.shape, values.length / inputs.places.length], perToken: true, read: async () => values },
  ]);
}

/** Returns the results by name, in forward order. A gradient's name is `grad.` and its weight's plain name. */
export async function compute(
  parameters: Parameters,
  checkpoint: Checkpoint,
  inputs: ReferenceInputs,
  expected: string[],
  maxTokens: number,
): Promise<Map<string, Computed>> {
  const { device, precision } = parameters;
  const { architecture } = checkpoint;
  const labelled = inputs.batch.filter(({ terms }) => terms);
  const wantsLoss = expected.some(needsLabels);
  if (wantsLoss && !labelled.length)
    throw new InputError('The reference expects a loss or gradients, but has no labels.');
  const { backbone, addHead } = architecture.build(parameters);
  const head = wantsLoss || expected.includes('logits') ? addHead() : undefined;
  await loadWeights(parameters, checkpoint);

  try {
    const computed = new Map(await activations(parameters, backbone, head, inputs, expected, maxTokens));
    if (!head || !wantsLoss) return computed;
    const lossScale = precision === 'f16' ? F16_LOSS_SCALE : 1;
    const loss = await scope(device, () =>
      accumulate(labelled, (part) => languageLoss(backbone, head, part), maxTokens, tensor(device, [lossScale])).read(),
    );
    computed.set('loss', { shape: [], read: async () => loss });
    for (const slot of parameters.slots) {
      const read = async () => (await sliceOf(slot, slot.arena.grad).read()).map((value) => value / lossScale);
      computed.set(`grad.${plainName(architecture, slot.name)}`, { shape: slot.shape, read });
    }
    return computed;
  } catch (error) {
    throw error instanceof RangeError
      ? new InputError(`The reference's inputs do not fit this model. ${error.message}.`)
      : error;
  }
}
