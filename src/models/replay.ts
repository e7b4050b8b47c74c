// A model's blocks differ only in their weights. So in each pass one block is recorded, forward and backward, at the batch's own
// token counts, and that recording is replayed for them all. It takes the host far less time than running their ops.

import { isRecorded, record, taped } from '../autograd/tape';
import { Tensor } from '../autograd/tensor';
import type { Region } from '../gpu/memory';
import { type Command, type Frame, Recording } from '../gpu/recording';
import { writeGradient } from '../ops/combine';
import type { ForwardOptions } from './model';

type Draws = ForwardOptions['random'];

/** One block in one pass. `own` is every tensor that it uses and the other blocks do not. */
export interface Layer {
  own: Tensor[];
  run(x: Tensor, random: Draws): Tensor;
}

/** The first two slots are left for the backward pass to fill. */
const inputsOf = (x: Tensor, own: Tensor[], dy?: Tensor, dx?: Tensor): Frame => {
  const inputs: Frame = [dy, dx, x, x.half];
  for (const one of own) inputs.push(one, one.half, one.grad);
  return inputs;
};

/** Everything about the inputs that decides which commands a block gives. */
function signatureOf(x: Tensor, own: Tensor[], training: boolean): number[] {
  const traits = [x.bytes, x.size, Number(Boolean(x.half)), Number(training), Number(x.requiresGrad)];
  for (const { bytes, width, half, tracked, hasGrad } of own)
    traits.push(bytes, width, (half ? 4 : 0) + (tracked ? 2 : 0) + Number(hasGrad));
  return traits;
}

function recordLayer(x: Tensor, { own, run }: Layer, training: boolean, drops: boolean) {
  const { device } = x;
  const commands: Command[] = [];
  // Each dropout's key is its number, until a replay draws the real ones.
  const rates: number[] = [];
  const random = { dropout: (rate: number) => (rate ? { rate, key: rates.push(rate) - 1 } : undefined) };
  const hadGrad = own.map(({ hasGrad }) => hasGrad);
  const traced = device.memory.scope(() =>
    device.record(commands, () => {
      const input = Object.assign(x.like(), { half: x.half?.like(), tracked: training && x.requiresGrad });
      const dx = input.tracked ? input.like() : undefined;
      input.grad = dx;
      const forward = () => run(input, drops ? random : undefined);
      const { result: y, propagate } = training ? taped(device, forward) : { result: forward(), propagate: undefined };
      const [forwardEnd, dy] = [commands.length, y.like()];
      propagate?.(dy);
      return { y, forwardEnd, inputs: inputsOf(input, own, dy, dx) };
    }),
  );
  const getsGrad = own.map(({ hasGrad }) => hasGrad);
  for (const [i, one] of own.entries()) one.hasGrad = hadGrad[i];
  const { y, forwardEnd, inputs } = traced;
  const keyed = commands.flatMap(({ params }) =>
    params?.dropout_threshold ? { params, draw: Number(params.dropout_key) } : [],
  );
  const recording = new Recording(device.memory, commands, inputs, y.half ? [y, y.half] : [y]);
  const useKeys = (keys: number[]) => {
    for (const { params, draw } of keyed) params.dropout_key = keys[draw];
  };
  return { recording, forwardEnd, y, rates, useKeys, getsGrad };
}

/** Returns a function that does what `layer.run(x, random)` does, for layers that differ only in their `own` tensors. */
export function replayer(random: Draws): (x: Tensor, layer: Layer) => Tensor {
  let last: { signature: number[]; recorded: ReturnType<typeof recordLayer> } | undefined;
  const recordingFor = (x: Tensor, layer: Layer, training: boolean) => {
    const signature = signatureOf(x, layer.own, training);
    if (signature.length !== last?.signature.length || signature.some((trait, i) => trait !== last?.signature[i]))
      last = { signature, recorded: recordLayer(x, layer, training, Boolean(random)) };
    return last.recorded;
  };

  return (x, layer) => {
    const { own } = layer;
    const training = isRecorded(x, ...own);
    const { recording, forwardEnd, y: recordedY, rates, useKeys } = recordingFor(x, layer, training);
    const keys = rates.map((rate) => random?.dropout(rate)?.key ?? 0);
    const frame = inputsOf(x, own);
    useKeys(keys);
    recording.replay(frame, 0, forwardEnd);
    const over = ({ storage, offset }: Region, { shape, dtype }: Tensor) =>
      new Tensor(x.device, storage, offset, shape, dtype);
    const [result, half] = recording.resultsOf(frame);
    const y = Object.assign(over(result, recordedY), { half: recordedY.half && over(half, recordedY.half) });
    if (!training) return y;

    return record(y, [x, ...own], (dy) => {
      // Another pass through the same model may have given the weights gradients since, which must be added to.
      const now = recordingFor(x, layer, true);
      const differentiate = (dx?: Tensor) => {
        [frame[0], frame[1]] = [dy, dx];
        now.useKeys(keys);
        now.recording.replay(frame, now.forwardEnd);
      };
      if (x.requiresGrad) writeGradient(x, differentiate);
      else differentiate();
      for (const [i, one] of own.entries()) one.hasGrad = now.getsGrad[i];
    });
  };
}
