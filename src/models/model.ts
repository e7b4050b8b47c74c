// What tasks and `verify` ask of any model.

import type { Tensor } from '../autograd/tensor';
import type { Parameters } from '../nn/parameters';
import type { Random } from '../nn/random';

/** One sequence of a batch. */
export interface Tokens {
  ids: readonly number[];
  /** Segment ids; all 0 by default. */
  types?: readonly number[];
  /** By default, the architecture's `positions` of the ids. */
  positions?: readonly number[];
}

export interface ForwardOptions {
  /** Turns dropout on. */
  random?: Random;
  /** The tokens whose states are wanted, counted over the whole batch. The last layer skips the rest. */
  rows?: readonly number[];
  /** Sees the embeddings, then each layer's output. */
  onHidden?: (hidden: Tensor) => void;
}

/** The last hidden states of a batch, packed as [tokens, hidden]. */
export type Body = (batch: readonly Tokens[], options?: ForwardOptions) => Tensor;

export interface Model {
  body: Body;
  /** Declares the language-model head, and returns the function from hidden states to f32 logits. */
  addHead(): (hidden: Tensor) => Tensor;
}

/** A family of models with one checkpoint's configuration filled in. It holds nothing on the GPU. */
export interface Architecture {
  /** What transformers calls the model without a head, and what its weights' names start with under one. */
  className: string;
  prefix: string;
  hiddenSize: number;
  vocabularySize: number;
  maxLength: number;
  specialTokens: { cls_token: string; sep_token: string; mask_token: string };
  /** The segment id of a pair's second text. */
  secondType: number;
  /** The position ids that transformers gives a row of `input_ids`, padding included. */
  positions(ids: readonly number[]): number[];
  /** Declares the weights. `dropout` replaces the configuration's rates. */
  build(parameters: Parameters, options?: { dropout?: number }): Model;
}
