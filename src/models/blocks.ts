import { chain } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import { variantNamed } from '../gpu/choice';
import type { Device } from '../gpu/device';
import { within } from '../gpu/profiler';
import type { Parameters } from '../nn/parameters';
import { range } from '../numbers';
import type { ForwardOptions } from './model';
import { replayer } from './replay';

/** `layout` is what every layer needs to know of the batch. */
export type Block<Layout> = (input: Tensor, layout: Layout, options: ForwardOptions) => Tensor;

/** Shows the states to `observe`, and returns them. */
export function observed({ observe }: ForwardOptions, place: string, states: Tensor): Tensor {
  observe?.(place, states);
  return states;
}

/** A CPU driver's variants keep textures and packs, which a recording cannot follow. The host is no bottleneck there. */
const canReplay = ({ replays, kernels }: Device) =>
  replays && [kernels, ...Object.values(kernels.products)].every(({ matmul }) => !variantNamed(matmul).forCpu);

/**
 * Declares a model's blocks, and returns the function that feeds a batch through them, and then through `finish`. Blocks whose
 * weights have the same shapes must do the same with them.
 */
export function stackOf<Layout>(parameters: Parameters, count: number, declare: (index: number) => Block<Layout>) {
  const { device, tensors } = parameters;
  const blocks = range(count).map((index) => {
    const first = tensors.length;
    return { block: declare(index), weights: tensors.slice(first) };
  });
  return (x: Tensor, layout: Layout, options: ForwardOptions, finish = (y: Tensor) => y): Tensor => {
    const replay = canReplay(device) && !options.observe ? replayer(options.random) : undefined;
    const layers = blocks.map(({ block, weights }, layer) => {
      const isLast = layer === count - 1;
      // Only the last block is told which rows are wanted, since it needs all those of the one before.
      const rows = isLast ? options.rows : undefined;
      const run = (input: Tensor, random: ForwardOptions['random']) =>
        block(input, layout, { ...options, rows, random });
      const own = options.cache ? [...weights, options.cache.layers[layer]] : weights;
      const apply = (input: Tensor) => (replay && !rows ? replay(input, { own, run }) : run(input, options.random));
      return (input: Tensor) =>
        within(device, { phase: 'forward', layer }, () => (isLast ? finish(apply(input)) : apply(input)));
    });
    return chain(x, layers);
  };
}
