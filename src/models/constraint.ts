// Limits on what a decoder may say. Its head then computes logits only for the tokens that some row may choose.

import { type Tensor, tensor } from '../autograd/tensor';
import { joined } from '../numbers';
import { add } from '../ops/core/elementwise';
import type { Head } from './model';

export interface Constraint {
  /** The tokens that may come next. Until the output has ended, there must be one. */
  allowed: number[];
  after(id: number): Constraint;
}

export interface Choices {
  /** A column for each of `tokenIds`. */
  logits: Tensor;
  tokenIds: number[];
  /** For each row, the columns of its allowed tokens, in their order. */
  candidates: number[][];
}

export function choicesOf(head: Head, states: Tensor, allowed: number[][]): Choices {
  const tokenIds = [...new Set(joined(allowed))].sort((a, b) => a - b);
  const columns = new Map(tokenIds.map((id, column) => [id, column]));
  const candidates = allowed.map((ids) => ids.map((id) => columns.get(id) as number));
  return { logits: head(states, tokenIds), tokenIds, candidates };
}

/** Finite, since WGSL leaves arithmetic on infinities undefined. */
const RULED_OUT = -1e30;

/** Logits whose softmax gives each row's candidates all of its probability. */
export function maskedLogits({ logits, tokenIds, candidates }: Choices): Tensor {
  const mask = new Float32Array(logits.size).fill(RULED_OUT);
  for (const [row, columns] of candidates.entries())
    for (const column of columns) mask[row * tokenIds.length + column] = 0;
  return add(logits, tensor(logits.device, mask, logits.shape));
}

/** What is allowed in the place of each of these tokens. After one that is not, nothing is. */
export function allowedAlong(start: Constraint, ids: number[]): number[][] {
  let constraint = start;
  return ids.map((id) => {
    const { allowed } = constraint;
    constraint = constraint.after(id);
    return allowed;
  });
}
