// The ops that only decoding needs. None has a gradient.

import { empty, type Tensor, tensor } from '../autograd/tensor';
import { RunError } from '../errors';
import type { Device, Precision } from '../gpu/device';
import { offsetsOf } from '../numbers';
import { assertIndices } from './embedding';
import { assertShapes, launch, launchRows, rowSettings, rowsOf, spansOf, vectorFor } from './launch';

/** Room for one layer's keys and values. */
export const emptyCache = (device: Device, tokens: number, hidden: number, precision: Precision): Tensor =>
  empty(device, [tokens, 2 * hidden], precision);

function assertFits(op: string, cache: Tensor, qkv: Tensor, slots: Tensor): void {
  const agrees = 3 * cache.width === 2 * qkv.width && cache.dtype === qkv.dtype && slots.shape[0] === qkv.shape[0];
  const rule = 'the cache must be as wide as the keys and values, and each token needs a slot';
  assertShapes(op, agrees, rule, { cache, qkv, slots });
}

/** Stores each token's keys and values in its slot, a row of the cache. */
export function appendToCache(cache: Tensor, qkv: Tensor, slots: Tensor): void {
  assertFits('appendToCache', cache, qkv, slots);
  launchRows('attention/append', qkv.width / 3, { qkv, slots }, { tensors: { cache }, bytes: qkv.bytes });
}

/** The keys that a workgroup scores at a time, where it may be that large. */
const KEYS = 128;

/**
 * Appends each token, and attends from it. A row of `spans` is the first slot that the token sees, and its own. With `paths`, they
 * are places in that list of slots.
 */
export function attendToCache(cache: Tensor, qkv: Tensor, spans: Tensor, heads: number, paths?: Tensor): Tensor {
  assertFits('attendToCache', cache, qkv, spans);
  const { device } = qkv;
  const y = qkv.like([qkv.shape[0], qkv.width / 3]);
  const HEAD_SIZE = y.width / heads;
  for (const span of spansOf(device, qkv.shape[0], [qkv, spans, y])) {
    launch(device, 'attention/decode', span.count * heads, {
      settings: { HEAD_SIZE, ...rowSettings(device, 8 * KEYS), VEC: vectorFor(HEAD_SIZE) },
      tensors: { cache, paths, ...rowsOf({ qkv, spans, y }, span) },
      params: { heads, width: 0 },
      // At most: a sequence may not have filled its slots yet.
      flops: 2 * cache.size,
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
