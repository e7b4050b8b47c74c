// The benchmark of each kernel: at the models' shapes, at a small and an odd one, and at one that no cache holds.

import type { Device } from '../gpu/device';
import { product } from '../numbers';
import { attentionVariant } from '../ops/attention/variant';
import { MAX_TAGS } from '../ops/crf';
import { choiceFor } from '../ops/matmul/gemm';
import { FORMS, type Form } from '../ops/matmul/matmul';
import type { Benchmark, Context } from './benchmark';
import type { Case } from './case';
import { adamwCase } from './cases/adamw';
import { attentionCase, cachedAttentionCase, relativeAttentionCase } from './cases/attention';
import { elementwiseCase, reductionCase } from './cases/core';
import { crfCase, viterbiCase } from './cases/crf';
import { addCase, DROPOUT, geluCase, type Size } from './cases/elementwise';
import { type RotaryShape, rmsNormCase, rotaryCase, swigluCase } from './cases/llama';
import { type MatmulShape, matmulCase, modelShapes } from './cases/matmul';
import {
  argmaxCase,
  biasGradientCase,
  crossEntropyCase,
  embeddingCase,
  hingeCosineCase,
  layerNormCase,
  sampleCase,
  softmaxCase,
} from './cases/rows';
import { benchCase, launchesOf } from './measure';

interface Options<Shape> {
  axes: string;
  shapes(device: Device): Shape[];
  make(shape: Shape): Case;
  forwardOnly?: boolean;
  modelShapes?: number;
  elements?(shape: Shape): number;
  varies?: Benchmark['varies'];
  variant?(context: Context, shape: Shape): string;
}

/** Gives `name.forward` and `name.backward` or, if there is only the first, `name`. */
function kernelBenchmark<Shape extends readonly number[]>(name: string, options: Options<Shape>): Benchmark {
  const { axes, shapes, make, forwardOnly, modelShapes, elements = product } = options;
  const { variant = ({ device }) => (device.kernels.subgroup ? 'subgroups' : 'barriers') } = options;
  const names = forwardOnly ? [name] : [`${name}.forward`, `${name}.backward`];
  const run = async (context: Context, shape: Shape) => {
    const timings = await benchCase(context.device, { ...make(shape), forwardOnly }, { precision: context.precision });
    const line = { shape: shape.join('x'), variant: variant(context, shape) };
    return Object.values(timings).map((timing, i) => ({ name: names[i], ...line, ...timing }));
  };
  const launches = async (context: Context, shape: Shape) => {
    const passes = await launchesOf(context.device, { ...make(shape), forwardOnly }, context.precision);
    return passes.map((samples, i) => ({ name: names[i], variant: variant(context, shape), samples }));
  };
  return { names, axes, shapes, modelShapes, varies: options.varies, elements, run, launches };
}

function matmuls(name: string, form: Form, options: Omit<Options<MatmulShape>, 'axes'>) {
  return kernelBenchmark(name, {
    axes: 'MxNxK',
    varies: ['matmul'],
    elements: ([m, n, k]) => Math.max(m * n, m * k, n * k),
    variant: ({ device, precision }, [m, n]) => choiceFor(device, form, precision, m, n).matmul,
    ...options,
  });
}

const large = ({ cpu }: Device): Size => (cpu ? [4096, 2048] : [8192, 4096]);

function rows(name: string, make: (shape: Size) => Case, model: Size[], forwardOnly = false) {
  const shapes = (device: Device): Size[] => [...model, [37, 769], large(device)];
  return kernelBenchmark(name, { axes: 'ROWSxWIDTH', shapes, make, forwardOnly });
}

type Attention = readonly [batch: number, length: number, heads: number, size: number];

function attentions(name: string, make: (shape: Attention) => Case, model: Attention, forwardOnly = false) {
  return kernelBenchmark(name, {
    axes: 'BATCHxLENGTHxHEADSxSIZE',
    varies: forwardOnly ? [] : ['attention'],
    shapes: ({ cpu }): Attention[] => [model, [3, 65, 5, 24], [cpu ? 1 : 16, 512, 12, 64]],
    elements: (shape) => (shape[3] > 512 ? Number.POSITIVE_INFINITY : 3 * product(shape)),
    make,
    forwardOnly,
    variant: forwardOnly
      ? undefined
      : ({ device, precision }, shape) => attentionVariant({ device, dtype: precision, headSize: shape[3] }).name,
  });
}

const each = (batch: number, length: number) => Array<number>(batch).fill(length);

function chains(name: string, make: typeof crfCase, forwardOnly = false) {
  return kernelBenchmark<readonly [batch: number, length: number, tags: number]>(name, {
    axes: 'BATCHxLENGTHxTAGS',
    shapes: () => [
      [8, 28, 7],
      [37, 65, 3],
    ],
    // The check follows every transition at every word.
    elements: ([batch, length, tags]) =>
      tags > MAX_TAGS ? Number.POSITIVE_INFINITY : 256 * batch * length * tags ** 2,
    make: ([batch, length, tags]) => make(each(batch, length), tags),
    forwardOnly,
  });
}

export const KERNEL_BENCHMARKS: Benchmark[] = [
  ...FORMS.map((form) =>
    matmuls(`matmul.${form}`, form, {
      shapes: ({ cpu }) => {
        const side = cpu ? 1536 : 4096;
        const decoding: MatmulShape[] =
          form === 'tn'
            ? []
            : [
                [1, 3072, 768],
                [32, 3072, 768],
              ];
        return [...modelShapes(form), ...decoding, [67, 129, 35], [1001, 999, 513], [side, side, side]];
      },
      modelShapes: modelShapes(form).length,
      make: (shape) => matmulCase(form, shape),
      forwardOnly: true,
    }),
  ),
  matmuls('linear-gelu', 'nt', {
    shapes: () => [
      [1100, 3072, 768],
      [67, 129, 35],
    ],
    make: (shape) => matmulCase('nt', shape, { bias: true, activation: 'gelu' }),
  }),
  attentions(
    'attention',
    ([batch, length, heads, size]) => attentionCase(each(batch, length), { heads, size, dropout: DROPOUT }),
    [32, 34, 12, 64],
  ),
  attentions(
    'causal-attention',
    ([batch, length, heads, size]) => attentionCase(each(batch, length), { heads, size, causal: true }),
    [8, 48, 12, 64],
  ),
  attentions(
    'relative-attention',
    ([batch, length, heads, size]) => relativeAttentionCase(each(batch, length), { heads, size }),
    [32, 34, 12, 64],
  ),
  attentions(
    'cached-attention',
    ([batch, length, heads, size]) => cachedAttentionCase(batch, length, { heads, size }),
    [32, 56, 12, 64],
    true,
  ),
  rows('layernorm', (shape) => layerNormCase(shape), [[1100, 768]]),
  rows('layernorm-residual', (shape) => layerNormCase(shape, { fused: true }), [[1100, 768]]),
  rows('rmsnorm', rmsNormCase, [[1100, 576]]),
  rows('swiglu', (shape) => swigluCase(shape), [[1100, 1536]]),
  kernelBenchmark<RotaryShape>('rotary', {
    axes: 'TOKENSxHEADSxKVHEADSxSIZE',
    shapes: ({ cpu }) => [
      [1100, 9, 3, 64],
      [37, 3, 3, 6],
      [cpu ? 1024 : 4096, 32, 8, 128],
    ],
    elements: ([tokens, heads, , size]) => 3 * tokens * heads * size,
    make: rotaryCase,
  }),
  rows('softmax', (shape) => softmaxCase(shape), [[32, 3]]),
  rows('cross-entropy', (shape) => crossEntropyCase(shape), [[128, 50_257]]),
  rows('embedding', (shape) => embeddingCase(shape, 2 * shape[0]), [[1100, 768]]),
  rows('gelu', (shape) => geluCase(shape, 'gelu'), [[1100, 3072]]),
  rows('add-dropout', addCase, [[1100, 768]]),
  rows('mul', (shape) => elementwiseCase('mul', shape, shape), [[1100, 768]]),
  rows('mul-broadcast', (shape) => elementwiseCase('mul', shape, [shape[1]]), [[1100, 768]]),
  rows('silu', (shape) => elementwiseCase('silu', shape), [[1100, 3072]]),
  rows('sum-rows', (shape) => reductionCase('sum', shape, 1), [[1100, 768]]),
  rows('sum-columns', (shape) => reductionCase('sum', shape, 0), [[1100, 768]]),
  rows('bias-gradient', biasGradientCase, [[1100, 3072]], true),
  rows('argmax', argmaxCase, [[32, 50_257]], true),
  rows('sample', sampleCase, [[1, 49_152]], true),
  rows('adamw', adamwCase, [[3072, 768]], true),
  chains('crf', crfCase),
  chains('viterbi', viterbiCase, true),
  kernelBenchmark<Size>('hinge-cosine', {
    axes: 'PAIRSxWIDTH',
    shapes: () => [
      [16, 3],
      [37, 769],
    ],
    // Its one output depends on every input, so the check cannot take a sample.
    elements: (shape) => 64 * product(shape),
    make: hingeCosineCase,
  }),
];
