// Runs a checkpoint on a reference's inputs, computing no more than the reference expects.

import { backward, scope } from '../autograd/tape';
import { type Shape, type Tensor, tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import type { StoredTensor, TensorFile } from '../formats/stored';
import type { Checkpoint } from '../models/checkpoint';
import { languageLoss } from '../models/loss';
import { type Architecture, plainName } from '../models/model';
import { type Parameters, sliceOf } from '../nn/parameters';
import { cast } from '../ops/combine';
import { splitByTokens } from '../text/batches';
import { accumulate } from '../train/step';
import type { ReferenceInputs } from './inputs';
import { loadSubject, type Subject } from './subject';

const F16_LOSS_SCALE = 256;

export interface Computed {
  /** The module that computes it or, for a gradient, whose weight it is. */
  place: string;
  /** A tensor with a row for each token or sequence is packed. These are the rows' places in its padded counterpart. */
  rows?: number[];
  /** That counterpart's. */
  shape: Shape;
  read(): Promise<ArrayLike<number>>;
}

export const isGradient = (name: string): boolean => name.startsWith('grad.');

/** One spelling for a reference's name. PyTorch gives a tied weight whichever of its two names it meets first. */
export function keyOf(architecture: Architecture, name: string): string {
  const [head, embeddings] = architecture.tied ?? [];
  return name.replace(
    /^(grad\.|after\.)(.*)/,
    (_, kind, rest) => kind + plainName(architecture, rest === head ? embeddings : rest),
  );
}

/** A classifier's logits have a row for each sequence, where a language model's have one for each token. */
function headFor({ tensors }: TensorFile, { vocabularySize }: Architecture) {
  const shape = tensors.get('logits')?.shape;
  if (shape?.length === 2 && shape[1] !== vocabularySize) return 'classifier';
  return shape || tensors.has('loss') || (!tensors.has('grad_output') && [...tensors.keys()].some(isGradient))
    ? 'language'
    : undefined;
}

interface Job {
  parameters: Parameters;
  architecture: Architecture;
  subject: Subject;
  inputs: ReferenceInputs;
  maxTokens: number;
}

const partsOf = ({ inputs, maxTokens }: Job) => splitByTokens(inputs.batch, ({ tokens }) => tokens, maxTokens);

async function forwardPass(job: Job, expected: string[]) {
  const { parameters, architecture, subject, inputs } = job;
  const computed = new Map<string, Computed>();
  const places = new Set<string>();
  const buffers = new Map<string, { values: Float32Array; filled: number }>();
  for (const part of partsOf(job)) {
    const reads: Promise<void>[] = [];
    const keep = (name: string, place: string, value: Tensor, rows = inputs.places, outer = inputs.shape) => {
      if (!expected.includes(name)) return;
      const buffer = buffers.get(name) ?? { values: new Float32Array(rows.length * value.width), filled: 0 };
      buffers.set(name, buffer);
      computed.set(name, { place, rows, shape: [...outer, value.width], read: async () => buffer.values });
      const start = buffer.filled;
      buffer.filled += value.size;
      reads.push(value.read().then((values) => buffer.values.set(values, start)));
    };
    scope(parameters.device, () => {
      let [seen, last] = [0, ''];
      const observe = (name: string, states: Tensor) => {
        last = plainName(architecture, name);
        places.add(last);
        keep(`after.${last}`, last, states);
        // transformers' hidden states are those between the layers, and then the last ones.
        if (seen % 2 === 0 && seen < 2 * architecture.layers) keep(`hidden_states.${seen / 2}`, last, states);
        seen++;
      };
      const hidden = subject.backbone(part, { observe });
      for (const name of [`hidden_states.${architecture.layers}`, 'last_hidden_state']) keep(name, last, hidden);
      if (!expected.includes('logits')) return;
      if (subject.head) keep('logits', 'the language-model head', subject.head(hidden));
      const sequences = inputs.batch.map(({ row }) => row);
      if (subject.classifier)
        keep('logits', 'the classifier', subject.classifier(part), sequences, inputs.shape.slice(0, 1));
    });
    await Promise.all(reads);
  }
  return { computed, places: [...places] };
}

/** Takes `grad_output` back from a classifier's logits, or else from the last hidden states. */
async function backFrom(job: Job, upstream: StoredTensor, scale: number): Promise<void> {
  const { parameters, subject, inputs } = job;
  const { device } = parameters;
  const [values, width] = [await upstream.read(), upstream.shape.at(-1) ?? 1];
  const isKept = !subject.classifier && upstream.shape.length === 2;
  const sources = subject.classifier
    ? inputs.batch.map(({ row }) => row)
    : inputs.places.map((place) => (isKept ? inputs.kept.indexOf(place) : place));
  for (const part of partsOf(job)) {
    const rows = sources.splice(0, subject.classifier ? part.length : part.flatMap(({ ids }) => ids).length);
    const packed = new Float32Array(rows.length * width);
    for (const [i, row] of rows.entries())
      if (row >= 0)
        packed.set(
          values.slice(row * width, (row + 1) * width).map((value) => value * scale),
          i * width,
        );
    const forward = () => cast((subject.classifier ?? subject.backbone)(part), 'f32');
    scope(device, () => void backward(device, forward, tensor(device, packed)));
  }
}

async function backwardPass(job: Job, upstream?: StoredTensor): Promise<[string, Computed][]> {
  const { parameters, architecture, subject, inputs, maxTokens } = job;
  const { device, precision } = parameters;
  const { backbone, head } = subject;
  const scale = precision === 'f16' ? F16_LOSS_SCALE : 1;
  const results: [string, Computed][] = [];
  const labelled = inputs.batch.filter(({ terms }) => terms);
  if (upstream) await backFrom(job, upstream, scale);
  else if (!head || !labelled.length)
    throw new InputError('The reference expects a loss or gradients, but has no labels or grad_output.');
  else {
    const lossOf = (part: typeof labelled) => languageLoss(backbone, head, part);
    const loss = await scope(device, () => accumulate(labelled, lossOf, maxTokens, tensor(device, [scale])).read());
    results.push(['loss', { place: 'the language-model head or the loss', shape: [], read: async () => loss }]);
  }
  // Models declare their weights in the order of the forward pass.
  for (const slot of parameters.slots.toReversed()) {
    const name = plainName(architecture, slot.name);
    const read = async () => (await sliceOf(slot, slot.arena.grad).read()).map((value) => value / scale);
    results.push([`grad.${name}`, { place: name.replace(/\.(weight|bias)$/, ''), shape: slot.shape, read }]);
  }
  return results;
}

export const needsBackward = (name: string): boolean => name === 'loss' || isGradient(name);

/** Returns the results by `keyOf` their names, and the modules of each pass, in the order in which they are computed. */
export async function compute(
  parameters: Parameters,
  checkpoint: Checkpoint,
  reference: TensorFile,
  inputs: ReferenceInputs,
  maxTokens: number,
) {
  const { architecture } = checkpoint;
  const expected = [...reference.tensors.keys()].map((name) => keyOf(architecture, name));
  const subject = await loadSubject(parameters, checkpoint, headFor(reference, architecture));
  const job = { parameters, architecture, subject, inputs, maxTokens };
  try {
    const forward = await forwardPass(job, expected);
    const back = expected.some(needsBackward) ? await backwardPass(job, reference.tensors.get('grad_output')) : [];
    const modules = new Set(back.flatMap(([name, { place }]) => (isGradient(name) ? place : [])));
    return {
      computed: new Map([...forward.computed, ...back]),
      places: { forward: forward.places, backward: [...modules] },
    };
  } catch (error) {
    throw error instanceof RangeError
      ? new InputError(`The reference's inputs do not fit this model. ${error.message}.`)
      : error;
  }
}
