// Reverse-mode gradients. Ops are recorded only inside `backward`; anywhere else they cost no more than inference.

import { check, FUNCTION, listOf, optional, rule } from '../arguments';
import { DEVICE, type Device } from '../gpu/device';
import { within } from '../gpu/profiler';
import { bytesOf, FLOATS, formatShape, TENSOR, Tensor, tensor } from './tensor';

interface Entry {
  output: Tensor;
  propagate: (upstream: Tensor) => void;
  /** For the profiler. */
  layer: number | undefined;
}

const INPUTS = listOf(optional(TENSOR));
/** What follows an `await` would run outside the scope. */
const SYNCHRONOUS = rule(
  'a function that is not async. It may return a promise, such as that of a read',
  (work) => typeof work === 'function' && !/^Async|Generator/.test(work.constructor.name),
);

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

/** The tensor that holds the gradient of this one. */
const ownerOf = (value: Tensor): Tensor => (value.tracked ? value : (value.base ?? value));

/** Puts an op on the tape. `propagate` gets the output's gradient, and adds to the gradients of the inputs. */
export function record(output: Tensor, inputs: (Tensor | undefined)[], propagate: Entry['propagate']): Tensor {
  check('record', 'the output', output, TENSOR);
  check('record', 'the inputs', inputs, INPUTS);
  check('record', 'the gradient', propagate, FUNCTION);
  if (isRecorded(...inputs)) {
    for (const input of inputs) if (input) ownerOf(input).uses++;
    output.tracked = true;
    output.uses = 0;
    tapes.get(output.device)?.push({ output, propagate, layer: output.device.profiler?.section.layer });
  }
  return output;
}

function keepTensors(result: unknown): void {
  if (result instanceof Tensor) {
    for (const kept of [result, result.grad, result.half]) kept?.device.memory.keep(kept.storage);
  } else if (Array.isArray(result) || result?.constructor === Object) {
    Object.values(result as object).forEach(keepTensors);
  }
}

/**
 * Runs synchronous `work`, then frees the tensors that it made, except those that it returns (alone, or in arrays and
 * plain objects). Inside `backward` they live on until their gradients are done.
 */
export function scope<Result>(device: Device, work: () => Result): Result {
  check('scope', 'the device', device, DEVICE);
  check('scope', 'the work', work, SYNCHRONOUS);
  if (tapes.get(device)) return work();
  return device.memory.scope(() => {
    const result = work();
    keepTensors(result);
    return result;
  });
}

/** A scope whose ops are not recorded, even inside `backward`. */
export function noGrad<Result>(device: Device, work: () => Result): Result {
  check('noGrad', 'the device', device, DEVICE);
  return withTape(device, undefined, () => scope(device, work));
}

function seed(result: Tensor, upstream: Tensor): void {
  if (result.tracked) {
    result.grad = upstream;
    return;
  }
  // The result is a view, and so has only a part of its base's gradient.
  if (upstream.dtype !== result.dtype || (result.offset | result.bytes | upstream.offset) % 4)
    throw new RangeError('backward: the result is a view that its upstream gradient does not fit. Cast both to f32');
  const { storage, offset } = gradientOf(result).grad;
  const [from, to] = [upstream.storage.allocation, storage.allocation];
  result.device.stream
    .commands(from, to)
    .copyBufferToBuffer(from.handle, upstream.offset, to.handle, offset, result.bytes);
}

/** Runs `forward` on a tape of its own. If the result came from a variable, `propagate` takes its gradient back along that tape. */
export function taped(device: Device, forward: () => Tensor): { result: Tensor; propagate?: Entry['propagate'] } {
  const tape: Entry[] = [];
  const result = withTape(device, tape, forward);
  if (!(result instanceof Tensor && tape.some(({ output }) => output === ownerOf(result)))) return { result };
  const unwind = () => {
    for (const { output, propagate, layer } of tape.reverse()) {
      const { grad } = output;
      if (grad) within(device, { phase: 'backward', layer }, () => device.memory.scope(() => propagate(grad)));
      if (output !== result) grad?.dispose();
      Object.assign(output, { grad: undefined, hasGrad: false, tracked: false });
    }
  };
  return {
    result,
    propagate(upstream) {
      ownerOf(result).uses++;
      seed(result, upstream);
      withTape(device, undefined, unwind);
    },
  };
}

/**
 * Runs `forward`, and adds the gradient of its result to every variable that it used. `upstream` is the gradient of
 * that result, by default 1. Returns the result; everything else that `forward` made is freed.
 */
export function backward(device: Device, forward: () => Tensor, upstream?: Tensor): Tensor {
  check('backward', 'the device', device, DEVICE);
  check('backward', 'the forward pass', forward, SYNCHRONOUS);
  check('backward', 'the upstream gradient', upstream, optional(FLOATS));
  return noGrad(device, () => {
    const { result, propagate } = taped(device, forward);
    check('backward', 'the result', result, FLOATS);
    if (!propagate) throw new Error('backward: the result was not computed from a variable');
    if (result.size !== (upstream?.size ?? 1)) {
      throw new RangeError(
        `backward: the result ${formatShape(result.shape)} needs an upstream gradient of that shape`,
      );
    }
    propagate(upstream?.view(result.shape) ?? tensor(device, [1], result.shape, result.dtype));
    return result;
  });
}

/** For use in `propagate`: where to put `input`'s gradient, and whether something is there already to add to. */
export function gradientOf(input: Tensor): { grad: Tensor; accumulate: boolean } {
  check('gradientOf', 'the input', input, FLOATS);
  const { base } = input;
  if (base && !input.tracked) {
    const { grad, accumulate } = gradientOf(base);
    if (!accumulate) grad.clear();
    return { grad: grad.view(input.shape, (input.offset - base.offset) / bytesOf(base.dtype)), accumulate: true };
  }
  if (!input.grad) {
    input.grad = input.like();
    input.device.memory.keep(input.grad.storage);
  }
  const accumulate = input.hasGrad;
  input.hasGrad = true;
  return { grad: input.grad, accumulate };
}

/** Feeds x through the layers. Outside `backward`, memory is needed for one layer at a time however many there are. */
export function chain(x: Tensor, layers: ((x: Tensor) => Tensor)[]): Tensor {
  return layers.reduce((input, layer) => {
    const output = scope(x.device, () => layer(input));
    if (input !== x && input.storage !== output.storage && !tapes.get(x.device)) input.dispose();
    return output;
  }, x);
}
