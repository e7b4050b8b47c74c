// Reverse-mode gradients. Ops are recorded only inside `backward`; anywhere else they cost no more than inference.

import type { Device } from '../gpu/device';
import { formatShape, Tensor, tensor } from './tensor';

interface Entry {
  output: Tensor;
  propagate: (upstream: Tensor) => void;
}

const tapes = new WeakMap<Device, Entry[] | undefined>();

function withTape<Result>(device: Device, tape: Entry[] | undefined, work: () => Result): Result {
  const outer = tapes.get(device);
  tapes.set(device, tape);
  try {
    return work();
  } finally {
    tapes.set(device, outer);
  }
}

/** Whether an op on these inputs will be asked for its gradient, and so has to save what that needs. */
export function isRecorded(...inputs: (Tensor | undefined)[]): boolean {
  return inputs.some((input) => input?.requiresGrad && tapes.get(input.device));
}

/** Puts an op on the tape. `propagate` gets the output's gradient, and adds to the gradients of the inputs. */
export function record(output: Tensor, inputs: (Tensor | undefined)[], propagate: Entry['propagate']): Tensor {
  if (isRecorded(...inputs)) {
    output.requiresGrad = true;
    tapes.get(output.device)?.push({ output, propagate });
  }
  return output;
}

function keepTensors(result: unknown): void {
  if (result instanceof Tensor) {
    for (const kept of [result, result.grad]) kept?.device.memory.keep(kept.block);
  } else if (Array.isArray(result) || result?.constructor === Object) {
    Object.values(result as object).forEach(keepTensors);
  }
}

/**
 * Runs synchronous `work`, then frees the tensors that it made, except those that it returns (alone, or in arrays and
 * plain objects). Inside `backward` they live on until their gradients are done.
 */
export function scope<Result>(device: Device, work: () => Result): Result {
  if (tapes.get(device)) return work();
  return device.memory.scope(() => {
    const result = work();
    keepTensors(result);
    return result;
  });
}

/** A scope whose ops are not recorded, even inside `backward`. */
export function noGrad<Result>(device: Device, work: () => Result): Result {
  return withTape(device, undefined, () => scope(device, work));
}

/**
 * Runs `forward`, and adds the gradient of its result to every variable that it used. `upstream` is the gradient of
 * that result, by default 1. Returns the result; everything else that `forward` made is freed.
 */
export function backward(device: Device, forward: () => Tensor, upstream?: Tensor): Tensor {
  return noGrad(device, () => {
    const tape: Entry[] = [];
    const result = withTape(device, tape, forward);
    if (!tape.some(({ output }) => output === result))
      throw new Error('backward: the result was not computed from a variable');
    if (result.size !== (upstream?.size ?? 1)) {
      throw new RangeError(
        `backward: the result ${formatShape(result.shape)} needs an upstream gradient of that shape`,
      );
    }
    result.grad = upstream?.view(result.shape) ?? tensor(device, [1], result.shape, result.dtype);
    for (const { output, propagate } of tape.reverse()) {
      const { grad } = output;
      if (grad) device.memory.scope(() => propagate(grad));
      if (output !== result) grad?.dispose();
      Object.assign(output, { grad: undefined, hasGrad: false, requiresGrad: false });
    }
    return result;
  });
}

/** For use in `propagate`: where to put `input`'s gradient, and whether something is there already to add to. */
export function gradientOf(input: Tensor): { grad: Tensor; accumulate: boolean } {
  if (!input.grad) {
    input.grad = input.like();
    input.device.memory.keep(input.grad.block);
  }
  const accumulate = input.hasGrad;
  input.hasGrad = true;
  return { grad: input.grad, accumulate };
}

/** Feeds x through the layers. Outside `backward`, memory is needed for one layer at a time however many there are. */
export function chain(x: Tensor, layers: ((x: Tensor) => Tensor)[], observe?: (x: Tensor) => void): Tensor {
  observe?.(x);
  return layers.reduce((input, layer) => {
    const output = scope(x.device, () => layer(input));
    if (input !== x && input.block !== output.block && !tapes.get(x.device)) input.dispose();
    observe?.(output);
    return output;
  }, x);
}
