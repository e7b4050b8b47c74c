// The KV cache: the keys and values of the tokens that a decoder has read, kept on the GPU with a slot for each token.

import { type Tensor, tensor } from '../autograd/tensor';
import type { Parameters } from '../nn/parameters';
import { joined, offsetsOf, range } from '../numbers';
import { appendToCache, attendToCache, emptyCache, groupOf } from '../ops/decoding';
import type { Architecture, Backbone, Head, Tokens } from './model';

export interface Decoder {
  parameters: Parameters;
  architecture: Architecture;
  backbone: Backbone;
  head: Head;
}

const widthOf = ({ keyWidth, hiddenSize }: Architecture) => keyWidth ?? hiddenSize;

/** Prompts whose keys and values would take more slots than this are decoded in several batches. */
export const mostCacheSlots = ({ parameters, architecture }: Decoder): number =>
  Math.min(16_384, Math.floor(parameters.device.bindingLimit / (8 * widthOf(architecture))));

/** Each method runs the backbone, and returns the last state of each sequence. */
export class KvCache {
  private readonly layers: Tensor[];

  constructor(
    private readonly decoder: Decoder,
    slots: number,
  ) {
    const { parameters, architecture } = decoder;
    this.layers = range(architecture.layers).map(() =>
      emptyCache(parameters.device, slots, widthOf(architecture), parameters.precision),
    );
  }

  /** Reads whole sequences, each into the slots from its `start` on. */
  prefill(sequences: { ids: readonly number[]; start: number }[]): Tensor {
    const slots = this.indices(sequences.flatMap(({ ids, start }) => ids.map((_, at) => start + at)));
    const ends = offsetsOf(sequences.map(({ ids }) => ids.length)).slice(1);
    return this.decoder.backbone(sequences, {
      rows: ends.map((end) => end - 1),
      cache: { layers: this.layers, attend: (layer, qkv, heads) => void appendToCache(layer, qkv, slots, heads) },
    });
  }

  /** Reads one more token of each sequence, into the slot after its last. */
  decode(tokens: { id: number; position: number; start: number }[]): Tensor {
    return this.step(
      tokens.map(({ id, position }) => ({ ids: [id], positions: [position] })),
      tokens.flatMap(({ position, start }) => [start, start + position]),
      tokens.map(({ position, start }) => start + position),
    );
  }

  /** The same for sequences that share their beginnings. A `path` lists a sequence's slots, the new token's last. */
  branch(tokens: { id: number; path: number[] }[]): Tensor {
    const offsets = offsetsOf(tokens.map(({ path }) => path.length));
    return this.step(
      tokens.map(({ id, path }) => ({ ids: [id], positions: [path.length - 1] })),
      tokens.flatMap((_, i) => [offsets[i], offsets[i + 1] - 1]),
      tokens.map(({ path }) => path[path.length - 1]),
      this.indices(joined(tokens.map(({ path }) => path))),
    );
  }

  dispose(): void {
    for (const layer of this.layers) layer.dispose();
  }

  private indices(values: number[], shape = [values.length]): Tensor {
    return tensor(this.decoder.parameters.device, values, shape, 'u32');
  }

  private step(batch: Tokens[], ends: number[], newSlots: number[], paths?: Tensor): Tensor {
    const [spans, slots] = [this.indices(ends, [batch.length, 2]), this.indices(newSlots)];
    const attend = (layer: Tensor, qkv: Tensor, heads: number) => {
      if (groupOf(layer, qkv) > 1) appendToCache(layer, qkv, slots, heads);
      return attendToCache(layer, qkv, spans, heads, paths);
    };
    return this.decoder.backbone(batch, { cache: { layers: this.layers, attend } });
  }
}
