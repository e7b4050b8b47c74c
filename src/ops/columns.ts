// Sums down the columns of a matrix: the gradients of biases and of layernorm's weight, and the total of a loss.

import type { Tensor } from '../autograd/tensor';
import { ceilDiv } from '../numbers';
import { launch, rowsOf, spansOf, vectorFor } from './launch';

export interface Target {
  grad: Tensor;
  accumulate: boolean;
}

/** A driver may have a faster start to a sum: a shorter matrix whose columns have the same sums or, with `norms`, the same norms. */
export const firstStage = { condense: (x: Tensor, _norms: boolean): Tensor => x };

/** With layernorm's input, `joined`, and its `stats`, `weighted` also gets the sums of dy times the normalised input. */
export function sumColumns(
  upstream: Tensor,
  sums: Target,
  normalised?: { joined: Tensor; stats: Tensor; weighted: Target },
): void {
  const dy = normalised ? upstream : firstStage.condense(upstream, false);
  const { device, shape } = dy;
  const { threads, columnLanes } = device.kernels;
  const [VEC, COLUMNS] = [vectorFor(dy.width), threads / columnLanes];
  const split = { dy, joined: normalised?.joined, stats: normalised?.stats };
  for (const span of spansOf(device, shape[0], Object.values(split))) {
    const accumulates = (target?: Target) => Boolean(target?.accumulate) || span.first > 0;
    launch(device, 'reduce/columns', ceilDiv(dy.width / VEC, COLUMNS), {
      settings: { VEC, THREADS: threads, COLUMN_LANES: columnLanes },
      tensors: { sums: sums.grad, weighted: normalised?.weighted.grad, ...rowsOf(split, span) },
      shape,
      params: {
        rows: span.count,
        width: dy.width / VEC,
        accumulate_sums: accumulates(sums),
        accumulate_weighted: accumulates(normalised?.weighted),
      },
      flops: span.count * dy.width * (normalised ? 5 : 1),
    });
  }
}

/** The sum of a vector, as a scalar. Off the tape. */
export function totalOf(terms: Tensor): Tensor {
  const grad = terms.like([]);
  sumColumns(terms.view([terms.size, 1]), { grad, accumulate: false });
  return grad;
}
