// safetensors: a 64-bit header length, a JSON header, then every tensor's little-endian bytes.
// Tensors are read and written one at a time, so a checkpoint is never in host memory whole.

import { z } from 'zod';
import { check } from '../arguments';
import { InputError } from '../errors';
import { offsetsOf, product, roundUp } from '../numbers';
import { type ByteSource, parseJson, SOURCE, validate } from './files';
import { bufferOf, ELEMENTS, type StoredTensor, type TensorFile } from './stored';

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

const count = z.int().nonnegative();
const Entry = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });
const Header = z.looseObject({ __metadata__: z.record(z.string(), z.string()).nullish() });

export async function readSafetensors(source: ByteSource): Promise<TensorFile> {
  check('readSafetensors', 'the source', source, SOURCE);
  const { name, size } = source;
  const damaged = (why: string) =>
    new InputError(`${name} is truncated or damaged: ${why}. Replace it with a whole copy.`);
  if (size < 8) throw damaged(`it has only ${size} bytes`);
  const dataStart = 8 + Number(new BigUint64Array(bufferOf(await source.read(0, 8)))[0]);
  if (dataStart > Math.min(size, MAX_HEADER_BYTES)) throw damaged('it does not start with a whole safetensors header');
  const text = new TextDecoder().decode(await source.read(8, dataStart - 8));
  const { __metadata__, ...entries } = parseJson(text, Header, `The header of ${name}`);

  const tensors = new Map<string, StoredTensor>();
  for (const [key, entry] of Object.entries(entries)) {
    const {
      dtype,
      shape,
      data_offsets: [start, end],
    } = validate(Entry, entry, `${key} in ${name}`);
    const element = ELEMENTS.get(dtype);
    if (dataStart + end > size) throw damaged(`it has ${size} bytes, but ${key} ends at byte ${dataStart + end}`);
    if (element && end - start !== product(shape) * element.bytes)
      throw damaged(`the size of ${key} does not match its shape`);
    const read = async () => {
      if (!element) throw new InputError(`${key} in ${name} has the type ${dtype}, which versus does not read.`);
      return element.decode(bufferOf(await source.read(dataStart + start, end - start)));
    };
    tensors.set(key, { dtype, shape, read });
  }
  return { name, tensors, metadata: __metadata__ ?? {} };
}

export interface Writable {
  shape: readonly number[];
  read(): Promise<ArrayLike<number>>;
}

export async function* writeSafetensors(
  tensors: Map<string, Writable>,
  metadata: Record<string, string> = {},
  dtype: 'F32' | 'F16' = 'F32',
): AsyncGenerator<Uint8Array> {
  const Values = dtype === 'F32' ? Float32Array : Float16Array;
  const offsets = offsetsOf([...tensors.values()].map(({ shape }) => Values.BYTES_PER_ELEMENT * product(shape)));
  const entries = [...tensors].map(([name, { shape }], i) => [
    name,
    { dtype, shape, data_offsets: offsets.slice(i, i + 2) },
  ]);
  const json = new TextEncoder().encode(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  const header = new Uint8Array(8 + roundUp(json.length, 8)).fill(0x20);
  new DataView(header.buffer).setBigUint64(0, BigInt(header.length - 8), true);
  header.set(json, 8);
  yield header;
  for (const value of tensors.values()) {
    const read = await value.read();
    const { buffer, byteOffset, byteLength } = read instanceof Values ? read : new Values(read);
    yield new Uint8Array(buffer, byteOffset, byteLength);
  }
}
