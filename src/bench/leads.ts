// The `bench` command that times a dispatch of a profile on its own.

import type { Sample } from '../gpu/profiler';
import { ceilDiv, product } from '../numbers';

type Lead = [kernel: RegExp, benchmark: string, shapeOf?: (shape: number[]) => number[]];

/** A larger one would take long to check, and would not run any differently. */
const MOST_VALUES = 2 ** 24;
const WIDTH = 1024;

const asRows = (shape: number[]) => [product(shape.slice(0, -1)), shape.at(-1) ?? 1];
const asFlat = (shape: number[]) =>
  shape.length > 1 ? asRows(shape) : [ceilDiv(product(shape), WIDTH), Math.min(product(shape), WIDTH)];
const same = (shape: number[]) => shape;

/** The first that matches counts. One with no shape runs at its usual ones. */
const LEADS: Lead[] = [
  [/attention\/relative/, 'relative-attention', same],
  [/attention\/rotary/, 'rotary', same],
  [/swiglu/, 'swiglu', asRows],
  [/softmax\/sample/, 'sample', asRows],
  [/attention\/(append|decode)/, 'cached-attention'],
  [/attention\/.*forward/, 'attention.forward', same],
  [/attention\/.*backward/, 'attention.backward', same],
  [/layernorm\/forward/, 'layernorm-residual.forward', asRows],
  [/layernorm\/backward/, 'layernorm-residual.backward', asRows],
  [/reduce\/columns|cpu\/condense/, 'bias-gradient', asRows],
  [/reduce\/argmax/, 'argmax', asRows],
  [/softmax\/forward/, 'softmax.forward', asRows],
  [/softmax\/backward/, 'softmax.backward', asRows],
  [/cross-entropy-backward/, 'cross-entropy.backward', asRows],
  [/cross-entropy/, 'cross-entropy.forward', asRows],
  [/hinge-cosine/, 'hinge-cosine', ([pairs, both]) => [pairs, both / 2]],
  [/embedding\/lookup/, 'embedding.forward', asRows],
  [/embedding\/backward/, 'embedding.backward', asRows],
  [/gelu/, 'gelu', asFlat],
  [/elementwise\/combine/, 'add-dropout', asFlat],
  [/core\/map/, 'mul-broadcast', asFlat],
  [/core\/reduce/, 'sum-rows', asFlat],
  [/optim\//, 'adamw', (shape) => asFlat([product(shape)])],
  [/viterbi/, 'viterbi'],
  [/crf\//, 'crf'],
];

/** The arguments after `versus bench`. Undefined for a kernel of the user's own. */
export function benchArguments({ kernel, shape, op }: Sample): string | undefined {
  const [, name, shapeOf] = LEADS.find(([pattern]) => pattern.test(kernel)) ?? [];
  if (op && !name) return `${op.name.replace('.tt', '.nt')} --shape ${op.shape.join('x')}`;
  if (!shapeOf) return name;
  const [rows, ...rest] = shapeOf(shape ? shape.split('x').map(Number) : []);
  return `${name} --shape ${[Math.min(rows, ceilDiv(MOST_VALUES, product(rest))), ...rest].join('x')}`;
}
