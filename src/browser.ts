/// <reference types="@webgpu/types" preserve="true" />

// Everything that needs no Node. index.ts adds adapters, disks and the hub.

import './ops/variants';

export { z } from 'zod';
export {
  type Analysts,
  type AnalyzeOptions,
  analyze,
  type Comparison,
  type Document,
  type Span,
} from './analyze/analyze';
export { backward, gradientOf, noGrad, record, scope } from './autograd/tape';
export { type DType, empty, type Shape, Tensor, tensor, variable } from './autograd/tensor';
export type { Case } from './bench/case';
export { matmulCase } from './bench/cases/matmul';
export { checkCase } from './bench/check';
export { benchCase, type Timing } from './bench/measure';
export * as scalar from './bench/scalar';
export { InputError, RunError } from './errors';
export { type ByteSource, type Folder, type Store, sourceOf, urlFolder } from './formats/files';
export { readSafetensors } from './formats/safetensors';
export { Device, type Precision } from './gpu/device';
export { defineKernel } from './gpu/pipelines';
export { profile } from './gpu/profiler';
export { type Checkpoint, loadWeights, openCheckpoint } from './models/checkpoint';
export { type GenerateOptions, generate } from './models/decoding';
export { type LoadedModel, type LoadOptions, loadModel } from './models/load';
export { languageLoss } from './models/loss';
export type { Architecture, Backbone, Tokens } from './models/model';
export type { Prompt, WriteOptions } from './models/writer';
export { AdamW } from './nn/adamw';
export { linear, norm } from './nn/layers';
export { Parameters } from './nn/parameters';
export { Random } from './nn/random';
export { attention } from './ops/attention/attention';
export { rotary } from './ops/attention/rotary';
export { packSequences } from './ops/attention/sequences';
export type { AttentionVariant } from './ops/attention/variant';
export { cast, dropout, writeGradient } from './ops/combine';
export {
  abs,
  add,
  clamp,
  div,
  elementwise,
  exp,
  log,
  maximum,
  minimum,
  mul,
  neg,
  pow,
  relu,
  rsqrt,
  scale,
  sigmoid,
  silu,
  softplus,
  sqrt,
  sub,
  tanh,
} from './ops/core/elementwise';
export { concat, detach, reshape, slice, transpose } from './ops/core/movement';
export { logSoftmax, max, mean, sum } from './ops/core/reductions';
export { crfLoss, viterbi } from './ops/crf';
export { crossEntropy } from './ops/cross-entropy';
export { launch, launchElements, launchRows } from './ops/custom';
export { embedding } from './ops/embedding';
export { gelu } from './ops/gelu';
export { hingeCosine } from './ops/hinge-cosine';
export { layerNorm, rmsNorm } from './ops/layernorm';
export { matmul } from './ops/matmul/matmul';
export type { MatmulVariant } from './ops/matmul/variant';
export { onWorkgroups } from './ops/matmul/workgroups';
export { registerAttention, registerMatmul, useVariant } from './ops/register';
export { softmax } from './ops/softmax';
export { swiglu } from './ops/swiglu';
export { type ClassifyPrediction, type ClassifyRow, classify } from './tasks/classify';
export type { CortPrediction } from './tasks/cort/model';
export type { CortRow, Opinion } from './tasks/cort/rows';
export { cort } from './tasks/cort/task';
export type { GcrePrediction } from './tasks/gcre/model';
export type { GcreRow } from './tasks/gcre/rows';
export { gcre } from './tasks/gcre/task';
export type { LmRow } from './tasks/lm/rows';
export { type LmPrediction, lm } from './tasks/lm/task';
export { type Run, readRun } from './tasks/run';
export { readColumns } from './tasks/table';
export { Tokenizer } from './text/tokenizer';
export type { Progress } from './train/loop';
export { classificationScores } from './train/metrics';
export { type PredictOptions, Predictor } from './train/predictor';
export { TrainSettings } from './train/settings';
export { takeStep } from './train/step';
export type { Example, Row, Scores, Task, TaskModel } from './train/task';
export { readData, type TrainOptions, type TrainResult, train } from './train/train';
export { type Verification, verify } from './verify/verify';
