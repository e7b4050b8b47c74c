// The keys and values of the tokens that a decoder has read, kept on the GPU with a row for each token.

import { type Tensor, tensor } from '../autograd/tensor';
import type { Parameters } from '../nn/parameters';
import { joined, offsetsOf, range } from '../numbers';
import { attendToCache, emptyCache, remember } from '../ops/decoding';
import type { Architecture, Body, Head, Tokens } from './model';

export interface Decoder {
  parameters: Parameters;
  architecture: Architecture;
  body: Body;
  head: Head;
}

/** Prompts whose keys and values would take more rows than this are decoded in several batches. */
export const mostCachedRows = ({ parameters, architecture }: Decoder): number =>
  Math.min(16_384, Math.floor(parameters.device.bindingLimit / (8 * architecture.hiddenSize)));

/** Each method runs the body, and returns the last state of each sequence. */
export class Cache {
  private readonly layers: Tensor[];

  constructor(
    private readonly decoder: Decoder,
    rows: number,
  ) {
    const { parameters, architecture } = decoder;
    this.layers = range(architecture.layers).map(() =>
      emptyCache(parameters.device, rows, architecture.hiddenSize, parameters.precision),
    );
  }

  /** Reads whole sequences, each into the rows from its `start` on. */
  fill(sequences: { ids: readonly number[]; start: number }[]): Tensor {
    const places = this.pairs(sequences.flatMap(({ ids, start }) => ids.flatMap((_, at) => [start, start + at])));
    const ends = offsetsOf(sequences.map(({ ids }) => ids.length)).slice(1);
    return this.decoder.body(sequences, {
      rows: ends.map((end) => end - 1),
      cache: (layer, qkv) => void remember(this.layers[layer], qkv, places),
    });
  }

  /** Reads one more token of each sequence, into the row after its last. */
  extend(tokens: { id: number; position: number; start: number }[]): Tensor {
    const places = this.pairs(tokens.flatMap(({ position, start }) => [start, start + position]));
    const batch = tokens.map(({ id, position }) => ({ ids: [id], positions: [position] }));
    return this.step(batch, places, places);
  }

  /** The same for sequences that share their beginnings. A `path` lists a sequence's rows, the new token's last. */
  branch(tokens: { id: number; path: number[] }[]): Tensor {
    const offsets = offsetsOf(tokens.map(({ path }) => path.length));
    const rows = joined(tokens.map(({ path }) => path));
    return this.step(
      tokens.map(({ id, path }) => ({ ids: [id], positions: [path.length - 1] })),
      this.pairs(tokens.flatMap(({ path }) => [path[0], path[path.length - 1]])),
      this.pairs(tokens.flatMap((_, i) => [offsets[i], offsets[i + 1] - 1])),
      tensor(this.decoder.parameters.device, rows, [rows.length], 'u32'),
    );
  }

  dispose(): void {
    for (const layer of this.layers) layer.dispose();
  }

  private pairs(values: number[]): Tensor {
    return tensor(this.decoder.parameters.device, values, [values.length / 2, 2], 'u32');
  }

  private step(batch: Tokens[], places: Tensor, seen: Tensor, paths?: Tensor): Tensor {
    return this.decoder.body(batch, {
      cache: (layer, qkv, heads) => {
        remember(this.layers[layer], qkv, places);
        return attendToCache(this.layers[layer], qkv, seen, heads, paths);
      },
    });
  }
}
