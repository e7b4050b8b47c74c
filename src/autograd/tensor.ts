// A tensor is storage on the GPU, an offset, a shape and a type. It is always contiguous.

import { COUNT, check, INDEX, instanceOf, listOf, oneOf, rule } from '../arguments';
import { DEVICE, type Device } from '../gpu/device';
import type { Storage } from '../gpu/memory';
import { product, roundUp } from '../numbers';

export type DType = 'f32' | 'f16' | 'u32';
export type Shape = readonly number[];

export const DTYPE = oneOf(['f32', 'f16', 'u32']);
export const SHAPE = listOf(COUNT);
const NUMBERS = rule('a typed array, or a flat array of numbers', (values) =>
  Array.isArray(values) ? values.findIndex((value) => typeof value !== 'number') < 0 : ArrayBuffer.isView(values),
);

export const bytesOf = (dtype: DType): number => (dtype === 'f16' ? 2 : 4);

export const formatShape = (shape: Shape): string => `[${shape.join(', ')}]`;

export class Tensor {
  readonly size: number;
  readonly bytes: number;
  /** Whether it is a variable, or the result of an op on the tape. */
  tracked = false;
  /** For a view of a tracked tensor, that tensor, whose gradient it shares. */
  base: Tensor | undefined;
  /** Room for the gradient. It holds one only while `hasGrad` is set; until then, writers overwrite it. */
  grad: Tensor | undefined;
  hasGrad = false;
  /** How often the ops on the tape take it, or a view of it. Counted only for their results. */
  uses = 0;
  /** Under mixed precision, an f16 copy for matmuls to read. */
  half: Tensor | undefined;

  constructor(
    readonly device: Device,
    readonly storage: Storage,
    /** In bytes. */
    readonly offset: number,
    readonly shape: Shape,
    readonly dtype: DType,
  ) {
    this.size = product(shape);
    this.bytes = this.size * bytesOf(dtype);
  }

  get requiresGrad(): boolean {
    return this.tracked || this.base?.tracked === true;
  }

  /** The length of the last axis. */
  get width(): number {
    return this.shape.at(-1) ?? 1;
  }

  /** The same memory from element `start` on, under another shape. Gradients flow through it. */
  view(shape: Shape, start = 0): Tensor {
    check('view', 'the shape', shape, SHAPE);
    check('view', 'the start', start, INDEX);
    if (start + product(shape) > this.size) {
      throw new RangeError(`view: ${formatShape(shape)} from element ${start} is outside ${formatShape(this.shape)}`);
    }
    const view = new Tensor(this.device, this.storage, this.offset + start * bytesOf(this.dtype), shape, this.dtype);
    view.base = this.tracked ? this : this.base;
    return view;
  }

  rows(start: number, count: number): Tensor {
    check('rows', 'the start', start, INDEX);
    const rest = this.shape.slice(1);
    return this.view([count, ...rest], start * product(rest));
  }

  /** A new tensor with undefined contents. */
  like(shape: Shape = this.shape, dtype: DType = this.dtype): Tensor {
    return empty(this.device, shape, dtype);
  }

  write(values: ArrayLike<number>): this {
    check('write', 'the values', values, NUMBERS);
    this.assertWholeWords('write');
    if (values.length !== this.size) {
      throw new RangeError(`write: ${values.length} values do not fill ${formatShape(this.shape)}`);
    }
    this.device.write(this, encode(values, this.dtype));
    return this;
  }

  clear(): this {
    this.assertWholeWords('clear');
    this.device.write(this);
    return this;
  }

  /** The values as they are at the call, so it is safe to leave the scope before awaiting them. */
  async read(): Promise<Float32Array | Uint32Array> {
    const skew = this.offset % 4;
    const words = await this.device.download(this.storage.allocation.handle, this.offset - skew, this.bytes + skew);
    const bytes = skew ? words.slice(skew) : words;
    if (this.dtype === 'f16') return Float32Array.from(new Float16Array(bytes));
    return this.dtype === 'f32' ? new Float32Array(bytes) : new Uint32Array(bytes);
  }

  /** Frees the memory now. Only a tensor made outside every scope needs this. */
  dispose(): void {
    this.storage.release();
    this.half?.dispose();
  }

  /** WebGPU copies 4 bytes at a time, so a view of f16 values could take a neighbour with it. */
  private assertWholeWords(op: string): void {
    const end = this.offset + this.bytes;
    if (this.offset % 4 || (end % 4 && end < this.storage.bytes))
      throw new RangeError(`${op}: a view of f16 values must start and end at an even element`);
  }
}

export const TENSOR = instanceOf(Tensor, 'a Tensor');
export const FLOATS = rule('a tensor of f32 or f16', (value) => value instanceof Tensor && value.dtype !== 'u32');

function encode(values: ArrayLike<number>, dtype: DType): ArrayBufferView {
  if (dtype === 'f32') return values instanceof Float32Array ? values : new Float32Array(values);
  if (dtype === 'f16') {
    const padded = new Float16Array(roundUp(values.length, 2));
    padded.set(values);
    return new Uint8Array(padded.buffer);
  }
  if (values instanceof Uint32Array) return values;
  // A typed array would turn anything else into a valid-looking number.
  const words = new Uint32Array(values);
  for (let i = 0; i < words.length; i++) {
    if (words[i] !== values[i]) throw new RangeError(`write: ${values[i]} is not an unsigned 32-bit integer`);
  }
  return words;
}

export function empty(device: Device, shape: Shape, dtype: DType = 'f32'): Tensor {
  check('A tensor', 'the device', device, DEVICE);
  check('A tensor', 'the shape', shape, SHAPE);
  check('A tensor', 'the type', dtype, DTYPE);
  return new Tensor(device, device.memory.allocate(product(shape) * bytesOf(dtype)), 0, shape, dtype);
}

export function tensor(device: Device, values: ArrayLike<number>, shape?: Shape, dtype: DType = 'f32'): Tensor {
  check('tensor', 'the device', device, DEVICE);
  check('tensor', 'the values', values, NUMBERS);
  return empty(device, shape ?? [values.length], dtype).write(values);
}

/** Marks a tensor as one whose gradient `backward` should add up, in `grad`. */
export function variable(value: Tensor, grad?: Tensor): Tensor {
  check('variable', 'the value', value, FLOATS);
  if (grad !== undefined && !(grad instanceof Tensor && grad.size === value.size && grad.storage !== value.storage))
    throw new RangeError(`variable: the gradient must be another tensor of ${value.size} elements`);
  value.tracked = true;
  value.grad = grad ?? value.like().clear();
  return value;
}
