// Decoding of a batch, greedy or by sampling. Keys and values stay on the GPU, only the chosen ids come back, and a row that has
// finished leaves the batch.

import { COUNT, check, checkOptions, FUNCTION, HOOKS, having, INDEX, listOf, NOT_NEGATIVE, rule } from '../arguments';
import { scope } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import { Random } from '../nn/random';
import { offsetsOf } from '../numbers';
import { argmax, readChoices, type Sampling, sample } from '../ops/decoding';
import { splitByTokens } from '../text/batches';
import { type Decoder, KvCache, mostCacheSlots } from './cache';
import { type Constraint, choicesOf, maskedLogits } from './constraint';

export interface GenerateOptions extends Partial<Sampling> {
  /** A row also stops when it fills the model's context. */
  maxNewTokens: number;
  /** Each of these ends a row, and is left out of its output. */
  endId?: number | number[];
  /** Above 0, tokens are sampled. By default 1 if `topK` or `topP` is given, and otherwise 0. */
  temperature?: number;
  /** With a prompt's place in the list, it decides the draws. By default a new one. */
  seed?: number;
  /** Sees each token as it is chosen, and the number of its prompt. Decoding waits for what it returns. */
  onToken?: (id: number, prompt: number) => unknown;
  /** One for each prompt. Logits are then computed only for the tokens that some row may choose. */
  constraints?: Constraint[];
  /** Sees each step's logits, and which prompts their rows belong to. */
  onLogits?: (logits: Tensor, prompts: number[]) => void;
  signal?: AbortSignal;
  /** Called after each step, with how many rows it gave a token to. */
  onProgress?: (progress: { rows: number }) => void;
}

const OPTIONS = {
  maxNewTokens: INDEX,
  endId: rule('an id, or an array of ids', (ids) => [ids].flat().every(Number.isInteger)),
  temperature: NOT_NEGATIVE,
  topK: COUNT,
  topP: rule('a number above 0, up to 1', (share) => typeof share === 'number' && share > 0 && share <= 1),
  seed: INDEX,
  onToken: FUNCTION,
  constraints: listOf(having('a constraint', 'allowed')),
  onLogits: FUNCTION,
  ...HOOKS,
};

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
  constraint?: Constraint;
  random: Random;
}

/** How many tokens may follow the prompt. */
export function roomAfter(decoder: Decoder, prompt: readonly number[], index: number, most: number): number {
  const { maxLength } = decoder.architecture;
  if (!prompt.length || prompt.length > maxLength)
    throw new RangeError(`generate: prompt ${index} has ${prompt.length} tokens, but must have 1 to ${maxLength}`);
  return Math.min(most, maxLength - prompt.length);
}

/** Records one step, and returns the promise of each row's next token. */
function step({ head }: Decoder, rows: (Row & { start: number })[], cache: KvCache, options: GenerateOptions) {
  const states = rows[0].ids.length
    ? cache.decode(
        rows.map(({ prompt, ids, start }) => ({
          id: ids[ids.length - 1],
          position: prompt.length + ids.length - 1,
          start,
        })),
      )
    : cache.prefill(rows.map(({ prompt, start }) => ({ ids: prompt, start })));
  const allowed = options.constraints && rows.map(({ constraint }) => constraint?.allowed ?? []);
  const choices = allowed && choicesOf(head, states, allowed);
  const logits = choices?.logits ?? head(states);
  options.onLogits?.(
    logits,
    rows.map(({ index }) => index),
  );
  const { topK, topP, temperature = topK || topP ? 1 : 0 } = options;
  const keys = rows.map(({ random }) => random.uint32());
  // Below this, dividing by it could overflow, and only ties would be left to chance.
  const chosen =
    temperature < 1e-6
      ? argmax(logits, choices?.candidates)
      : sample(choices ? maskedLogits(choices) : logits, keys, { temperature, topK, topP });
  return readChoices(chosen).then((columns) => columns.map((column) => choices?.tokenIds[column] ?? column));
}

async function decode(decoder: Decoder, batch: Row[], options: GenerateOptions): Promise<void> {
  const starts = offsetsOf(batch.map(({ prompt, room }) => prompt.length + room));
  const ends = [options.endId].flat();
  const cache = new KvCache(decoder, starts[batch.length]);
  try {
    let rows = batch.map((row, i) => Object.assign(row, { start: starts[i] }));
    for (; rows.length; rows = rows.filter(({ ids, room, ended }) => !ended && ids.length < room)) {
      options.signal?.throwIfAborted();
      const next = await scope(decoder.parameters.device, () => step(decoder, rows, cache, options));
      options.onProgress?.({ rows: rows.length });
      for (const [i, row] of rows.entries()) {
        row.ended = ends.includes(next[i]);
        if (row.ended) continue;
        row.ids.push(next[i]);
        row.constraint = row.constraint?.after(next[i]);
        if (options.onToken) await options.onToken(next[i], row.index);
      }
    }
  } finally {
    cache.dispose();
  }
}

export async function generate(
  decoder: Decoder,
  prompts: readonly (readonly number[])[],
  options: GenerateOptions,
): Promise<Generated[]> {
  check(
    'generate',
    'the decoder',
    decoder,
    having('{ parameters, architecture, backbone, head }', 'parameters', 'backbone', 'head'),
  );
  check('generate', 'the prompts', prompts, listOf(listOf(INDEX)));
  checkOptions('generate', options, OPTIONS);
  check('generate', 'maxNewTokens', options.maxNewTokens, INDEX);
  const { seed = Math.random() } = options;
  const rows = prompts.map((prompt, index): Row => {
    const room = roomAfter(decoder, prompt, index, options.maxNewTokens);
    const random = new Random('sampling', seed, index);
    return { index, prompt, room, random, constraint: options.constraints?.[index], ids: [], ended: false };
  });
  decoder.parameters.prepack();
  for (const batch of splitByTokens(
    rows.filter(({ room }) => room > 0),
    ({ prompt, room }) => prompt.length + room,
    mostCacheSlots(decoder),
  )) {
    await decode(decoder, batch, options);
  }
  return rows.map(({ ids, ended }) => ({ ids, ended }));
}
