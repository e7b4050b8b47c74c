// What tasks and `verify` ask of any model.

import type { Tensor } from '../autograd/tensor';
import type { TensorFile } from '../formats/stored';
import type { Parameters } from '../nn/parameters';
import type { Random } from '../nn/random';

/** One sequence of a batch. */
export interface Tokens {
  ids: readonly number[];
  /** Segment ids. Leaving them out means what it does in transformers. */
  types?: readonly number[];
  /** By default, the architecture's `positions` of the ids. */
  positions?: readonly number[];
}

export interface ForwardOptions {
  /** Turns dropout on. */
  random?: Pick<Random, 'dropout'>;
  /** The tokens whose states are wanted, counted over the whole batch. The last layer skips the rest. */
  rows?: readonly number[];
  /**
   * Sees the residual stream after the embeddings, each attention, each feed-forward and any final norm. `place` is that module's
   * name in the checkpoint.
   */
  observe?: (place: string, states: Tensor) => void;
  /** For decoding. `attend` sees a layer's queries, keys and values, and may do its attention with its part of the KV cache. */
  cache?: { layers: Tensor[]; attend(layer: Tensor, qkv: Tensor, heads: number): Tensor | undefined };
}

/** The last hidden states of a batch, packed as [tokens, hidden]. */
export type Backbone = (batch: readonly Tokens[], options?: ForwardOptions) => Tensor;

/** From hidden states to f32 logits. A decoder's head can be asked for only the tokens `ids`. */
export type Head = (hidden: Tensor, ids?: readonly number[]) => Tensor;

export interface Model {
  backbone: Backbone;
  /** Declares the weights of the language-model head. */
  addHead(): Head;
  /** The masked-LM head in its two parts: `addTransform` declares the layers whose output is scored against `embeddings`. */
  maskedLm?: { embeddings: Tensor; addTransform(): (hidden: Tensor) => Tensor };
}

export interface Framing {
  specialTokens: { cls_token: string; sep_token: string; mask_token: string };
  /** The segment id of the second text. */
  secondType: number;
  /** If the class token comes last, its segment id. */
  lastClassType?: number;
}

/** The layers that transformers' class for sequence classification puts on the state of one token. */
export interface ClassifierDesign {
  /** A layer as wide as the state, before the output. */
  dense?: { name: string; activation: 'tanh' | 'relu' };
  output: string;
  /** The rates before each of the two. */
  dropouts: [dense: number, output: number];
  /** By default the first token is read. With this, the last that is not `padding`. */
  last?: { padding?: number };
}

/** A family of models with one checkpoint's configuration filled in. It holds nothing on the GPU. */
export interface Architecture {
  /** What the names of its classes in transformers start and, under the language-model head, end with. */
  classes: { start: string; withHead: string };
  /** What the names of the backbone's weights start with. */
  prefix: string;
  hiddenSize: number;
  /** The width of a token's keys in the KV cache, if not `hiddenSize`. */
  keyWidth?: number;
  layers: number;
  vocabularySize: number;
  maxLength: number;
  /** A decoder's attention is causal. */
  kind: 'encoder' | 'decoder';
  /** Its linear layers' weights are stored as [outputs, inputs] (`nt`), or as [inputs, outputs] (`nn`). */
  linearForm: 'nt' | 'nn';
  /** How an encoder frames its texts. */
  framing?: Framing;
  /** The head's matrix, which some files store as well, and the embeddings that it is tied to. Both are without `prefix`. */
  tied?: [head: string, embeddings: string];
  /** A weight by which to tell whether a checkpoint has kept the language-model head. None if versus cannot run that head. */
  headWeight?: string;
  classifier: ClassifierDesign;
  /** The position ids that transformers gives a row of `input_ids`, padding included. */
  positions(ids: readonly number[]): number[];
  /** Declares the weights. `dropout` replaces the configuration's rates; `freezeWords` leaves the token embeddings untrained. */
  build(parameters: Parameters, options?: { dropout?: number; freezeWords?: boolean }): Model;
}

/** One spelling for each of the ways in which published checkpoints name a weight. */
export function plainName({ prefix }: Architecture, name: string): string {
  return (name.startsWith(`${prefix}.`) ? name.slice(prefix.length + 1) : name)
    .replace(/\.gamma$/, '.weight')
    .replace(/\.beta$/, '.bias');
}

export const byPlainName = (architecture: Architecture, { tensors }: TensorFile): TensorFile['tensors'] =>
  new Map([...tensors].map(([name, value]) => [plainName(architecture, name), value]));
