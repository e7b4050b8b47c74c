// Greedy decoding of a batch. Keys and values stay on the GPU, only the chosen ids come back, and a row that has
// finished leaves the batch.

import { scope } from '../autograd/tape';
import { type Tensor, tensor } from '../autograd/tensor';
import type { Parameters } from '../nn/parameters';
import { offsetsOf, range } from '../numbers';
import { argmax, attendToCache, emptyCache, readChoices, remember } from '../ops/decoding';
import { splitByTokens } from '../text/batches';
import type { Architecture, Body, Head } from './model';

export interface Decoder {
  parameters: Parameters;
  architecture: Architecture;
  body: Body;
  head: Head;
}

/** Limits what one row may say next. It must always allow something. */
export interface Constraint {
  allowed(): number[];
  advance(id: number): void;
}

export interface GenerateOptions {
  /** A row also stops when it fills the model's context. */
  maxNewTokens: number;
  /** Ends a row, and is left out of its output. */
  endId?: number;
  /** One for each prompt. Logits are then computed only for the tokens that some row may choose. */
  constraints?: Constraint[];
  /** Sees each step's logits, and which prompts their rows belong to. */
  onLogits?: (logits: Tensor, prompts: number[]) => void;
  signal?: AbortSignal;
  /** Called after each step, with how many rows it gave a token to. */
  onProgress?: (progress: { rows: number }) => void;
}

export interface Generated {
  ids: number[];
  /** Whether the row chose `endId`, rather than running out of room. */
  ended: boolean;
}

interface Row extends Generated {
  index: number;
  prompt: readonly number[];
  /** How many new tokens it may have. */
  room: number;
}

/** Prompts whose keys and values would take more rows than this are decoded in several batches. */
const MAX_CACHED_TOKENS = 16_384;

/** Records one step, and returns the promise of each row's next token. */
function step(
  { parameters, body, head }: Decoder,
  rows: Row[],
  starts: number[],
  caches: Tensor[],
  { constraints, onLogits }: GenerateOptions,
) {
  const filling = rows[0].ids.length === 0;
  const batch = rows.map(({ prompt, ids }) =>
    filling
      ? { ids: prompt, positions: range(prompt.length) }
      : { ids: ids.slice(-1), positions: [prompt.length + ids.length - 1] },
  );
  const pairs = batch.flatMap(({ positions }, i) => positions.flatMap((position) => [starts[i], starts[i] + position]));
  const places = tensor(parameters.device, pairs, [pairs.length / 2, 2], 'u32');
  const cache = (layer: number, qkv: Tensor, heads: number) => {
    remember(caches[layer], qkv, places);
    return filling ? undefined : attendToCache(caches[layer], qkv, places, heads);
  };
  const ends = offsetsOf(batch.map(({ ids }) => ids.length)).slice(1);
  const states = body(batch, { cache, rows: filling ? ends.map((end) => end - 1) : undefined });

  const allowed = constraints && rows.map(({ index }) => constraints[index].allowed());
  const words = allowed && [...new Set(allowed.flat())].sort((a, b) => a - b);
  const columns = new Map(words?.map((id, column) => [id, column]));
  const logits = head(states, words);
  onLogits?.(
    logits,
    rows.map(({ index }) => index),
  );
  const candidates = allowed?.map((ids) => ids.map((id) => columns.get(id) as number));
  return readChoices(argmax(logits, candidates)).then((chosen) => chosen.map((column) => words?.[column] ?? column));
}

async function decode(decoder: Decoder, batch: Row[], options: GenerateOptions): Promise<void> {
  const { parameters, architecture } = decoder;
  const { device, precision } = parameters;
  const offsets = offsetsOf(batch.map(({ prompt, room }) => prompt.length + room));
  const starts = new Map(batch.map((row, i) => [row, offsets[i]]));
  const caches = range(architecture.layers).map(() =>
    emptyCache(device, offsets[batch.length], architecture.hiddenSize, precision),
  );
  try {
    for (let rows = batch; rows.length; rows = rows.filter(({ ids, room, ended }) => !ended && ids.length < room)) {
      options.signal?.throwIfAborted();
      const next = await scope(device, () =>
        step(
          decoder,
          rows,
          rows.map((row) => starts.get(row) as number),
          caches,
          options,
        ),
      );
      options.onProgress?.({ rows: rows.length });
      rows.forEach((row, i) => {
        row.ended = next[i] === options.endId;
        if (row.ended) return;
        row.ids.push(next[i]);
        options.constraints?.[row.index].advance(next[i]);
      });
    }
  } finally {
    for (const cache of caches) cache.dispose();
  }
}

export async function generate(
  decoder: Decoder,
  prompts: readonly (readonly number[])[],
  options: GenerateOptions,
): Promise<Generated[]> {
  const { parameters, architecture } = decoder;
  const { maxLength, hiddenSize } = architecture;
  const rows = prompts.map((prompt, index): Row => {
    if (!prompt.length || prompt.length > maxLength)
      throw new RangeError(`generate: prompt ${index} has ${prompt.length} tokens, but must have 1 to ${maxLength}`);
    return { index, prompt, room: Math.min(options.maxNewTokens, maxLength - prompt.length), ids: [], ended: false };
  });
  parameters.holdStill();
  const most = Math.min(MAX_CACHED_TOKENS, parameters.device.bindingLimit / (8 * hiddenSize));
  for (const batch of splitByTokens(
    rows.filter(({ room }) => room > 0),
    ({ prompt, room }) => prompt.length + room,
    most,
  )) {
    await decode(decoder, batch, options);
  }
  return rows.map(({ ids, ended }) => ({ ids, ended }));
}
