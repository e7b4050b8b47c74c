// The ops that only decoding needs. None has a gradient.

import { empty, type Tensor, tensor } from '../autograd/tensor';
import { RunError } from '../errors';
import type { Device, Precision } from '../gpu/device';
import { offsetsOf } from '../numbers';
import { assertIndices } from './embedding';
import { assertShapes, launch, launchRows, rowSettings, rowsOf, spansOf, vectorFor } from './launch';

/** Room for one layer's keys and values, each `width` wide. */
export const emptyCache = (device: Device, tokens: number, width: number, precision: Precision): Tensor =>
  empty(device, [tokens, 2 * width], precision);

/** Under grouped-query attention, how many heads share a key and a value. `qkv` repeats those, and the cache does not. */
export const groupOf = (cache: Tensor, qkv: Tensor): number => (2 * qkv.width) / (3 * cache.width);

function settingsOf(op: string, cache: Tensor, qkv: Tensor, slots: Tensor, heads: number) {
  const [GROUP, HEAD_SIZE] = [groupOf(cache, qkv), qkv.width / 3 / heads];
  const agrees =
    [GROUP, heads / GROUP].every(Number.isInteger) && cache.dtype === qkv.dtype && slots.shape[0] === qkv.shape[0];
  const rule = 'the cache must be as wide as the keys and values, and each token needs a slot';
  assertShapes(op, agrees, rule, { cache, qkv, slots });
  return { GROUP, HEAD_SIZE, VEC: vectorFor(HEAD_SIZE) };
}

/** Stores each token's keys and values in its slot, a row of the cache. */
export function appendToCache(cache: Tensor, qkv: Tensor, slots: Tensor, heads: number): void {
  const settings = settingsOf('appendToCache', cache, qkv, slots, heads);
  launchRows('attention/append', cache.width / 2, { qkv, slots }, { settings, tensors: { cache }, bytes: qkv.bytes });
}

/** The keys that a workgroup scores at a time, where it may be that large. */
const KEYS = 128;

/**
 * Attends from each token, and appends it unless its heads are grouped. A row of `spans` is the first slot that the token sees, and
 * its own. With `paths`, they are places in that list of slots.
 */
export function attendToCache(cache: Tensor, qkv: Tensor, spans: Tensor, heads: number, paths?: Tensor): Tensor {
  const settings = settingsOf('attendToCache', cache, qkv, spans, heads);
  const { device } = qkv;
  const y = qkv.like([qkv.shape[0], qkv.width / 3]);
  for (const span of spansOf(device, qkv.shape[0], [qkv, spans, y])) {
    launch(device, 'attention/decode', span.count * heads, {
      settings: [rowSettings(device, 8 * KEYS), settings],
      tensors: { cache, paths, ...rowsOf({ qkv, spans, y }, span) },
      params: { heads, width: 0 },
      // At most: a sequence may not have filled its slots yet.
      flops: 2 * settings.GROUP * cache.size,
    });
  }
  return y;
}

/** What `argmax` gives for a row with an infinity or a NaN. */
export const NOT_FINITE = 0xffffffff;

export const notFinite = (): RunError =>
  new RunError('The model gave a logit that is not finite. Check its weights, or use --precision f32.');

/** Reads what `argmax` chose, unless a row had nothing to choose by. */
export async function readChoices(chosen: Tensor): Promise<number[]> {
  const columns = Array.from(await chosen.read());
  if (!columns.includes(NOT_FINITE)) return columns;
  throw notFinite();
}

/** The column of each row's largest value, the first if several are equal. `allowed` lists the columns that each row may choose. */
export function argmax(x: Tensor, allowed?: readonly (readonly number[])[]): Tensor {
  const { device, width, shape } = x;
  const agrees =
    shape.length === 2 &&
    width <= 2 ** 24 &&
    (!allowed || (allowed.length === shape[0] && allowed.every(({ length }) => length)));
  assertShapes('argmax', agrees, 'x must be a matrix, with a column to choose in every row', { x });
  const y = x.like([shape[0]], 'u32');
  const [columns, offsets] = [allowed?.flat() ?? [], offsetsOf(allowed?.map(({ length }) => length) ?? [])];
  assertIndices('argmax', columns, width);
  const ranges =
    allowed &&
    tensor(
      device,
      allowed.flatMap((_, row) => offsets.slice(row, row + 2)),
      [shape[0], 2],
      'u32',
    );
  const candidates = allowed && tensor(device, columns, [columns.length], 'u32');
  launchRows('reduce/argmax', width, { x, ranges, y }, { settings: { VEC: 1 }, tensors: { candidates } });
  return y;
}

export interface Sampling {
  temperature: number;
  /** Keeps the likeliest k tokens, and any that tie with the last. */
  topK?: number;
  /** Of those, keeps the fewest likeliest ones that have this share of the probability. */
  topP?: number;
}

/** Draws a column from the softmax of each row. The same row with the same key gives the same one. */
export function sample(x: Tensor, rowKeys: readonly number[], { temperature, topK = 0, topP = 1 }: Sampling): Tensor {
  assertShapes('sample', x.shape.length === 2 && x.shape[0] === rowKeys.length, 'each row needs a key', { x });
  const [keys, y] = [tensor(x.device, rowKeys, [rowKeys.length], 'u32'), x.like(x.shape, 'f32')];
  const params = { temperature, top_k: topK < x.width ? topK : 0, top_p: topP };
  launchRows('softmax/sample', x.width, { x, keys, y }, { params });
  return argmax(y);
}
