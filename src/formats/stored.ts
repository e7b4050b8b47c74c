// Tensors in a file, whatever its format.

import type { Shape } from '../autograd/tensor';

export type Values = Float32Array | Float64Array;

export interface StoredTensor {
  shape: Shape;
  /** A name from safetensors, such as F32 or I64. */
  dtype: string;
  /** Types that f32 cannot hold come back as f64. */
  read(): Promise<Values>;
}

export interface TensorFile {
  name: string;
  tensors: Map<string, StoredTensor>;
  metadata: Record<string, string>;
}

function fromBrainFloats(buffer: ArrayBuffer): Float32Array {
  const halves = new Uint16Array(buffer);
  const words = new Uint32Array(halves.length);
  for (let i = 0; i < halves.length; i++) words[i] = halves[i] << 16;
  return new Float32Array(words.buffer);
}

let halfValues: Float32Array | undefined;

function fromHalfFloats(buffer: ArrayBuffer): Float32Array {
  // A table of all 65,536 values is many times faster than converting each element.
  halfValues ??= Float32Array.from(new Float16Array(Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits).buffer));
  const halves = new Uint16Array(buffer);
  const values = new Float32Array(halves.length);
  for (let i = 0; i < halves.length; i++) values[i] = halfValues[halves[i]];
  return values;
}

export interface Element {
  bytes: number;
  decode(buffer: ArrayBuffer): Values;
}

export const ELEMENTS = new Map<string, Element>([
  ['F32', { bytes: 4, decode: (buffer) => new Float32Array(buffer) }],
  ['F16', { bytes: 2, decode: fromHalfFloats }],
  ['BF16', { bytes: 2, decode: fromBrainFloats }],
  ['F64', { bytes: 8, decode: (buffer) => new Float64Array(buffer) }],
  ['I64', { bytes: 8, decode: (buffer) => Float64Array.from(new BigInt64Array(buffer), Number) }],
  ['I32', { bytes: 4, decode: (buffer) => Float64Array.from(new Int32Array(buffer)) }],
  ['I16', { bytes: 2, decode: (buffer) => Float32Array.from(new Int16Array(buffer)) }],
  ['I8', { bytes: 1, decode: (buffer) => Float32Array.from(new Int8Array(buffer)) }],
  ['U8', { bytes: 1, decode: (buffer) => Float32Array.from(new Uint8Array(buffer)) }],
  ['BOOL', { bytes: 1, decode: (buffer) => Float32Array.from(new Uint8Array(buffer)) }],
]);

/** A buffer that holds just these bytes, copied only if they are part of a larger one. */
export function bufferOf(bytes: Uint8Array): ArrayBuffer {
  return (bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
}
