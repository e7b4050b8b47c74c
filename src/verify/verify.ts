// Runs a checkpoint on a reference file's inputs, and compares every expected tensor in it. docs/verify.md has the rule.

import { COUNT, check, checkOptions, having, NOT_NEGATIVE } from '../arguments';
import { formatShape } from '../autograd/tensor';
import type { StoredTensor, TensorFile } from '../formats/stored';
import { DEVICE, type Device, PRECISION, type Precision } from '../gpu/device';
import { type Checkpoint, OPENED_CHECKPOINT } from '../models/checkpoint';
import { plainName } from '../models/model';
import { Parameters } from '../nn/parameters';
import { largestMagnitude } from '../numbers';
import { sameShape } from '../ops/launch';
import { DEFAULT_MAX_TOKENS } from '../train/settings';
import { type Computed, compute, isGradient, needsLabels } from './compute';
import { INPUT_NAMES, type ReferenceInputs, readInputs } from './inputs';

/** A tensor passes when max|got - want| <= relative · max|want| + floor · (the largest expected gradient, for gradients). */
const ALLOWANCES = { f32: { relative: 2e-4, floor: 3e-7 }, f16: { relative: 1e-2, floor: 3e-4 } };

/** PyTorch's f32 softmax loses this much of a gradient for each word of the vocabulary, with a margin of two. */
const F32_ERROR_PER_WORD = 4e-8;

export interface Comparison {
  name: string;
  passed: boolean;
  error?: number;
  allowed?: number;
  /** The first token that differs, as [row, column] of `input_ids`. */
  token?: [number, number];
  /** Why there was nothing to measure. */
  problem?: string;
}

export interface Verification {
  passed: boolean;
  /** In forward order, then the gradients. */
  tensors: Comparison[];
}

async function compare(
  name: string,
  computed: Computed,
  stored: StoredTensor,
  inputs: ReferenceInputs,
  allow: (largest: number) => number,
): Promise<Comparison> {
  const scalars = !computed.shape.length && stored.shape.every((length) => length === 1);
  if (!scalars && !sameShape(computed.shape, stored.shape)) {
    return {
      name,
      passed: false,
      problem: `expected ${formatShape(stored.shape)}, computed ${formatShape(computed.shape)}`,
    };
  }
  const [got, want] = [await computed.read(), await stored.read()];
  const places = computed.perToken ? inputs.places : [0];
  const width = got.length / places.length;
  const rows = places.map((place) => want.subarray(place * width, (place + 1) * width));
  const errors = rows.map((row, i) => largestMagnitude(row.map((value, j) => value - got[i * width + j])));
  const allowed = allow(largestMagnitude(rows.map(largestMagnitude)));
  const wrong = errors.findIndex((error) => !(error <= allowed && Number.isFinite(error)));
  const [, length] = inputs.shape;
  const token: Comparison['token'] =
    computed.perToken && wrong >= 0 ? [Math.floor(places[wrong] / length), places[wrong] % length] : undefined;
  return { name, passed: wrong < 0, error: largestMagnitude(errors), allowed, token };
}

export interface VerifyOptions {
  precision?: Precision;
  /** Replaces the relative part of the allowance. */
  tolerance?: number;
  maxTokens?: number;
}

export async function verify(
  device: Device,
  checkpoint: Checkpoint,
  reference: TensorFile,
  options: VerifyOptions = {},
): Promise<Verification> {
  check('verify', 'the device', device, DEVICE);
  check('verify', 'the checkpoint', checkpoint, OPENED_CHECKPOINT);
  check('verify', 'the reference', reference, having('what readSafetensors returns', 'tensors'));
  checkOptions('verify', options, { precision: PRECISION, tolerance: NOT_NEGATIVE, maxTokens: COUNT });
  const { precision = 'f32', tolerance, maxTokens = DEFAULT_MAX_TOKENS } = options;
  const inputs = await readInputs(reference, checkpoint.architecture);
  const expected = [...reference.tensors]
    .filter(([name]) => !INPUT_NAMES.includes(name))
    .map(([name, stored]) => ({
      name,
      stored,
      key: isGradient(name) ? `grad.${plainName(checkpoint.architecture, name.slice(5))}` : name,
    }));
  if (!expected.length)
    return { passed: false, tensors: [{ name: reference.name, passed: false, problem: 'nothing to compare' }] };

  const gradients = expected.filter(({ name }) => isGradient(name));
  let largestGradient = 0;
  // One gradient that is not finite fails by itself, and must not change what the others are allowed.
  for (const { stored } of gradients) {
    const largest = largestMagnitude(await stored.read());
    if (Number.isFinite(largest)) largestGradient = Math.max(largestGradient, largest);
  }
  const { relative, floor } = ALLOWANCES[precision];
  const ownError =
    reference.metadata.computed_in === 'float64' ? 0 : F32_ERROR_PER_WORD * checkpoint.architecture.vocabularySize;

  const parameters = new Parameters(device, { precision, trainable: expected.some(({ key }) => needsLabels(key)) });
  try {
    const computed = await compute(
      parameters,
      checkpoint,
      inputs,
      expected.map(({ key }) => key),
      maxTokens,
    );
    const order = [...computed.keys()];
    const rank = (key: string) => (computed.has(key) ? order.indexOf(key) : order.length);
    const tensors: Comparison[] = [];
    for (const { name, stored, key } of expected.sort((a, b) => rank(a.key) - rank(b.key))) {
      const allow = (largest: number) =>
        isGradient(name)
          ? (tolerance ?? Math.max(relative, ownError)) * largest + floor * largestGradient
          : (tolerance ?? relative) * largest;
      const value = computed.get(key);
      tensors.push(
        value
          ? await compare(name, value, stored, inputs, allow)
          : { name, passed: false, problem: 'unknown to this model' },
      );
    }
    return { passed: tensors.every(({ passed }) => passed), tensors };
  } finally {
    parameters.dispose();
  }
}
