// LoRA: a frozen weight W acts as W + (alpha / rank) · B A, and only the thin A and B are trained. Names are PEFT's.

import type { Tensor } from '../autograd/tensor';
import { offsetsOf, range } from '../numbers';
import { scale } from '../ops/core/elementwise';
import { reshape } from '../ops/core/movement';
import { embedding } from '../ops/embedding';
import { gelu } from '../ops/gelu';
import { type Linear, matmul } from '../ops/matmul/matmul';
import type { Parameters } from './parameters';

/** `names` are the layers that `weight` fuses, and `lengths` their outputs. Each has a LoRA pair of its own. */
export function withLora(
  plain: Linear,
  parameters: Parameters,
  names: string[],
  lengths: number[],
  weight: Tensor,
  form: 'nt' | 'nn',
): Linear {
  if (!parameters.lora) return plain;
  const { rank, alpha, firstBlock = 0 } = parameters.lora;
  // A layer outside the blocks, such as a head's, has no number in its name.
  if (Number(names[0].match(/\.(\d+)\./)?.[1] ?? -1) < firstBlock) return plain;
  const parts = names.length;
  const [width, inputs] = form === 'nt' ? weight.shape : weight.shape.toReversed();
  const loraA = parameters.add(
    names.map((name) => `${name}.lora_A.weight`),
    [rank, inputs],
    'lora_A',
  );
  const stacked = parameters.add(
    names.map((name) => `${name}.lora_B.weight`),
    [lengths[0], rank],
    'lora_B',
    { lengths },
  );
  // The fused layers' B go down the diagonal of one matrix.
  const firsts = offsetsOf(lengths);
  const diagonal = range(width).flatMap((row) =>
    range(parts).map((part) => (row >= firsts[part] && row < firsts[part + 1] ? row : null)),
  );
  const loraB = () =>
    scale(
      parts > 1 ? reshape(embedding({ table: stacked, ids: diagonal, sparse: true }), [width, parts * rank]) : stacked,
      alpha / rank,
    );

  return (x, options = {}) => {
    const { activation, residual, dtype } = options;
    if (activation && residual)
      throw new RangeError('A layer with an adapter takes an activation or a residual, not both');
    const change = matmul(matmul(x, loraA, { form: 'nt' }), loraB(), { form: 'nt', residual, dtype });
    const sum = plain(x, { residual: change, dtype });
    return activation ? gelu(sum, activation) : sum;
  };
}
