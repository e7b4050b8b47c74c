// pytorch_model.bin: a pickled dict of tensors, each a strided view of a storage. Since PyTorch 1.6 the pickle and the
// storages are files in a zip; before, five pickles were followed by the storages.

import { z } from 'zod';
import { InputError } from '../errors';
import { product, sum } from '../numbers';
import type { ByteSource } from './files';
import { PickleError, type Unpickler, unpickle } from './pickle';
import { bufferOf, ELEMENTS, type Element, type StoredTensor, type TensorFile, type Values } from './stored';
import { readZip, type ZipEntry } from './zip';

/** Enough for some 30,000 tensors. */
const MAX_PICKLE_BYTES = 4 << 20;

const STORAGE_TYPES = {
  Float: 'F32',
  Half: 'F16',
  BFloat16: 'BF16',
  Double: 'F64',
  Long: 'I64',
  Int: 'I32',
  Short: 'I16',
  Char: 'I8',
  Byte: 'U8',
  Bool: 'BOOL',
};

class Storage {
  readonly element: Element;

  constructor(
    readonly dtype: string,
    readonly key: string,
    readonly length: number,
  ) {
    this.element = ELEMENTS.get(dtype) as Element;
  }

  get bytes(): number {
    return this.length * this.element.bytes;
  }
}

class View {
  constructor(
    readonly storage: Storage,
    readonly offset: number,
    readonly shape: number[],
    readonly strides: number[],
  ) {
    const last = offset + sum(shape.map((length, axis) => (length - 1) * strides[axis]));
    if (shape.length !== strides.length || (product(shape) && last >= storage.length))
      throw new PickleError('a tensor lies outside its storage');
  }

  pick(stored: Values): Values {
    const { offset, shape, strides } = this;
    const size = product(shape);
    if (shape.every((length, axis) => length === 1 || strides[axis] === product(shape.slice(axis + 1))))
      return stored.subarray(offset, offset + size);
    const values = stored instanceof Float32Array ? new Float32Array(size) : new Float64Array(size);
    for (let i = 0; i < size; i++) {
      let at = offset;
      for (let axis = shape.length - 1, rest = i; axis >= 0; rest = Math.floor(rest / shape[axis--]))
        at += (rest % shape[axis]) * strides[axis];
      values[i] = stored[at];
    }
    return values;
  }
}

function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const { success, data } = schema.safeParse(value);
  if (!success) throw new PickleError('it does not describe a dict of tensors');
  return data;
}

const count = z.int().nonnegative();
const axes = z.custom<unknown[]>((value) => Array.isArray(value) && value.length <= 8).pipe(z.array(count));
const TensorArguments = z.tuple([z.instanceof(Storage), count, axes, axes]);
const StorageId = z.tuple([
  z.literal('storage'),
  z.enum(Object.values(STORAGE_TYPES)),
  z.string(),
  z.string(),
  count,
  z.null().optional(),
]);

function rules(storages: Map<string, Storage>): Unpickler {
  const view = (args: unknown[]) => new View(...parse(TensorArguments, args.slice(0, 4)));
  // Python 2 passes the items as an argument. They are moved, so that a file cannot have one list copied endlessly.
  const dict = ([items = []]: unknown[]) =>
    new Map(parse(z.array(z.tuple([z.unknown(), z.unknown()])), Array.isArray(items) ? items.splice(0) : items));
  return {
    globals: new Map<string, unknown>([
      ['collections.OrderedDict', dict],
      ['torch._utils._rebuild_tensor', view],
      ['torch._utils._rebuild_tensor_v2', view],
      ['torch._utils._rebuild_parameter', ([data]: unknown[]) => data],
      ...Object.entries(STORAGE_TYPES).map(([name, dtype]) => [`torch.${name}Storage`, dtype] as const),
    ]),
    persistent(id) {
      const [, dtype, key, , length] = parse(StorageId, id);
      if (!storages.has(key)) storages.set(key, new Storage(dtype, key, length));
      return storages.get(key);
    },
  };
}

interface Contents {
  dict: unknown;
  data: Map<string, ZipEntry | undefined>;
}

async function zipped(source: ByteSource, storages: Map<string, Storage>): Promise<Contents> {
  const entries = await readZip(source);
  const [path, pickle] = [...entries].find(([name]) => /^[^/]+\/data\.pkl$/.test(name)) ?? [];
  if (!path || !pickle || pickle.size > MAX_PICKLE_BYTES)
    throw new PickleError('it has no data.pkl of a plausible size');
  const beside = (name: string) => entries.get(path.slice(0, -'data.pkl'.length) + name);
  if ((beside('byteorder')?.size ?? 'little'.length) !== 'little'.length) throw new PickleError('it is big-endian');
  const dict = unpickle(await pickle.read(), 0, rules(storages)).value;
  return { dict, data: new Map([...storages.keys()].map((key) => [key, beside(`data/${key}`)])) };
}

async function legacy(source: ByteSource, storages: Map<string, Storage>): Promise<Contents> {
  const head = await source.read(0, Math.min(source.size, MAX_PICKLE_BYTES));
  let end = 0;
  const next = () => {
    const read = unpickle(head, end, rules(storages));
    end = read.end;
    return read.value;
  };
  const [, , system, dict, keys] = [next(), next(), next(), next(), next()];
  if (!(system instanceof Map && system.get('little_endian')))
    throw new PickleError('it is not from a little-endian machine');
  const data: Contents['data'] = new Map();
  for (const key of parse(z.array(z.string()), keys)) {
    // Each storage follows its length.
    const [start, size] = [end + 8, storages.get(key)?.bytes ?? Number.NaN];
    end = start + size;
    if (end <= source.size) data.set(key, { size, read: () => source.read(start, size) });
  }
  return { dict, data };
}

export async function readPytorch(source: ByteSource): Promise<TensorFile> {
  try {
    const storages = new Map<string, Storage>();
    const isZip = new TextDecoder().decode(await source.read(0, Math.min(2, source.size))) === 'PK';
    const { dict, data } = await (isZip ? zipped : legacy)(source, storages);
    const tensors = new Map<string, StoredTensor>();
    for (const [name, view] of parse(z.map(z.string(), z.unknown()), dict)) {
      if (!(view instanceof View)) continue;
      const { dtype, key, bytes, element } = view.storage;
      const entry = data.get(key);
      if (entry?.size !== bytes || bytes > source.size)
        throw new PickleError(`the data of ${name} is truncated or missing`);
      tensors.set(name, {
        dtype,
        shape: view.shape,
        read: async () => view.pick(element.decode(bufferOf(await entry.read()))),
      });
    }
    return { name: source.name, tensors, metadata: {} };
  } catch (error) {
    throw error instanceof PickleError
      ? new InputError(`${source.name} cannot be read as PyTorch weights: ${error.message}.`)
      : error;
  }
}
