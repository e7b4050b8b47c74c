import { chain } from '../autograd/tape';
import type { Tensor } from '../autograd/tensor';
import type { ForwardOptions } from './model';

/** `layout` is what every layer needs to know of the batch. */
export type Block<Layout> = (input: Tensor, layout: Layout, options: ForwardOptions) => Tensor;

/** Only the last block is told which `rows` are wanted, since it needs all those of the one before. */
export function throughBlocks<Layout>(
  x: Tensor,
  blocks: Block<Layout>[],
  layout: Layout,
  options: ForwardOptions,
): Tensor {
  const optionsFor = (i: number) => (i < blocks.length - 1 ? { ...options, rows: undefined } : options);
  return chain(
    x,
    blocks.map((block, i) => (input) => block(input, layout, optionsFor(i))),
    options.onHidden,
  );
}
