// Follows every likely output of a decoder at once. Outputs that begin alike share those tokens' work and cache slots.

import { scope } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import { joined, offsetsOf, range } from '../numbers';
import { notFinite } from '../ops/decoding';
import { softmax } from '../ops/softmax';
import { splitByTokens } from '../text/batches';
import { type Decoder, KvCache, mostCacheSlots } from './cache';
import { type Constraint, choicesOf, maskedLogits } from './constraint';
import { type Generated, roomAfter } from './decoding';

export interface SearchOptions {
  maxNewTokens: number;
  endId: number;
  /** One for each prompt. Each step's probabilities are shared among the tokens that it allows. */
  constraints: Constraint[];
  /** An output is followed for as long as it is at least this likely, so a prompt has at most 1 / `floor` at a time. */
  floor: number;
  signal?: AbortSignal;
}

/** One that has not `ended` fell below the floor or ran out of room, and stands for all that begin as it does. */
export interface Outcome extends Generated {
  probability: number;
}

interface Branch {
  prompt: readonly number[];
  room: number;
  /** The prompt's, which all its branches add to. */
  outcomes: Outcome[];
  ids: number[];
  probability: number;
  constraint: Constraint;
  /** The cache's slots for the prompt and the ids. */
  path: number[];
}

/** The KV cache's slots for each prompt's branches to grow into. Those that need few leave theirs to the rest. */
const SPARE_SLOTS = { least: 64, most: 256 };
/** Outcomes under this share of the floor are very many, and add up to next to nothing. */
const NEGLIGIBLE = 1 / 64;

const lengthOf = ({ prompt, ids }: Branch) => prompt.length + ids.length;

/** The branches that are one token longer and still worth following. The others become outcomes. */
async function grow(decoder: Decoder, branches: Branch[], states: () => Tensor, options: SearchOptions) {
  const { endId, floor, signal } = options;
  signal?.throwIfAborted();
  const allowed = branches.map(({ constraint }) => constraint.allowed);
  const shares = await scope(decoder.parameters.device, () => {
    const choices = choicesOf(decoder.head, states(), allowed);
    return softmax(maskedLogits(choices))
      .read()
      .then((values) =>
        choices.candidates.map((columns, row) =>
          columns.map((column) => values[row * choices.tokenIds.length + column]),
        ),
      );
  });
  if (!joined(shares).every(Number.isFinite)) throw notFinite();

  return branches.flatMap((branch, row) =>
    allowed[row].flatMap((id, i): Branch | [] => {
      const probability = branch.probability * shares[row][i];
      if (probability < NEGLIGIBLE * floor) return [];
      const ended = id === endId;
      const ids = ended ? branch.ids : [...branch.ids, id];
      if (!ended && probability >= floor && ids.length < branch.room)
        return { ...branch, ids, probability, constraint: branch.constraint.after(id) };
      branch.outcomes.push({ ids, ended, probability });
      return [];
    }),
  );
}

/** Follows the branches until the cache is full, and returns those that are left. */
async function explore(decoder: Decoder, batch: Branch[], options: SearchOptions): Promise<Branch[]> {
  const starts = offsetsOf(batch.map(lengthOf));
  let used = starts[batch.length];
  const [least, most] = [SPARE_SLOTS.least, SPARE_SLOTS.most].map((spare) => used + spare * batch.length);
  const slots = Math.max(least, Math.min(most, mostCacheSlots(decoder)));
  const cache = new KvCache(decoder, slots);
  try {
    const sequences = batch.map(({ prompt, ids }, i) => ({ ids: [...prompt, ...ids], start: starts[i] }));
    const placed = batch.map((branch, i) => ({ ...branch, path: range(lengthOf(branch)).map((at) => starts[i] + at) }));
    let branches = await grow(decoder, placed, () => cache.prefill(sequences), options);
    while (branches.length && used + branches.length <= slots) {
      for (const branch of branches) branch.path = [...branch.path, used++];
      const tokens = branches.map(({ ids, path }) => ({ id: ids[ids.length - 1], path }));
      branches = await grow(decoder, branches, () => cache.branch(tokens), options);
    }
    return branches;
  } finally {
    cache.dispose();
  }
}

/** Each prompt's outcomes. No two overlap, so their probabilities add up to nearly 1. */
export async function search(
  decoder: Decoder,
  prompts: readonly (readonly number[])[],
  options: SearchOptions,
): Promise<Outcome[][]> {
  const roots = prompts.map((prompt, index): Branch => {
    const room = roomAfter(decoder, prompt, index, options.maxNewTokens);
    return { prompt, room, outcomes: [], ids: [], probability: 1, constraint: options.constraints[index], path: [] };
  });
  decoder.parameters.prepack();
  for (let waiting = roots.filter(({ room }) => room > 0); waiting.length;) {
    const [batch] = splitByTokens(waiting, (branch) => lengthOf(branch) + SPARE_SLOTS.least, mostCacheSlots(decoder));
    waiting = [...waiting.slice(batch.length), ...(await explore(decoder, batch, options))];
  }
  return roots.map(({ outcomes }) => outcomes);
}
