// Runs a checkpoint on a reference file's inputs, and compares every expected tensor in it. docs/verify.md has the rule.

import { COUNT, check, checkOptions, having, NOT_NEGATIVE } from '../arguments';
import type { TensorFile } from '../formats/stored';
import { DEVICE, type Device, PRECISION, type Precision } from '../gpu/device';
import { type Checkpoint, OPENED_CHECKPOINT } from '../models/checkpoint';
import { byPlainName, plainName } from '../models/model';
import { Parameters } from '../nn/parameters';
import { largestMagnitude } from '../numbers';
import { DEFAULT_MAX_TOKENS } from '../train/settings';
import { type Comparison, compare } from './compare';
import { compute, isGradient, keyOf, needsBackward } from './compute';
import { type Fault, findFault } from './fault';
import { INPUT_NAMES, readInputs } from './inputs';

/** `floor` is a share of the largest expected gradient, and `noise` the relative error that one module's rounding may give. */
const ALLOWANCES = {
  f32: { relative: 2e-4, floor: 3e-7, noise: 5e-7 },
  f16: { relative: 1e-2, floor: 3e-4, noise: 5e-4 },
};

/** PyTorch's f32 softmax loses this much of a gradient for each word of the vocabulary, with a margin of two. */
const F32_ERROR_PER_WORD = 4e-8;

export interface Verification {
  passed: boolean;
  /** In the order in which they are computed. */
  tensors: Comparison[];
  /** Where the error first jumps, even if it stays inside the tolerance. */
  fault?: Fault;
  unchecked: string[];
}

export interface VerifyOptions {
  precision?: Precision;
  /** Replaces the relative part of the allowance. */
  tolerance?: number;
  maxTokens?: number;
}

/** Stored beside the weights, and derived from the configuration. */
const BUFFERS = /(position_ids|\.attn\.(masked_)?bias|inv_freq)$/;

function uncheckedOf({ architecture, weights, adapter }: Checkpoint, { slots }: Parameters, keys: string[]): string[] {
  const used = new Set(slots.map(({ name }) => plainName(architecture, name)));
  const isTied = (name: string) => name === architecture.tied?.[0] || used.has(name.replace('.decoder.bias', '.bias'));
  const unused = [...byPlainName(architecture, weights).keys()].filter(
    (name) => !used.has(name) && !isTied(name) && !BUFFERS.test(name),
  );
  const modules = [...new Set(unused.map((name) => name.replace(/\.(weight|bias)$/, '')))];
  const gradients = [...used].filter((name) => !keys.includes(`grad.${name}`)).length;
  const states = keys.filter((key) => key.startsWith('after.')).length;
  return [
    modules.length &&
      `the weights of ${modules.slice(0, 6).join(', ')}${modules.length > 6 ? ' and more' : ''}, which this reference does not run`,
    !keys.includes('logits') && !keys.includes('loss') && 'any head',
    states <= 2 * architecture.layers &&
      'the states after each attention and feed-forward, so a fault is placed less closely',
    gradients && (gradients < used.size ? `the gradients of ${gradients} of ${used.size} weights` : 'any gradient'),
    adapter && "LoRA's own gradients, since the adapter is merged",
    'the tokenizer, dropout and the KV cache',
  ].filter((item) => typeof item === 'string');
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
  const { architecture } = checkpoint;
  const inputs = await readInputs(reference, architecture);
  const expected = [...reference.tensors]
    .filter(([name]) => !INPUT_NAMES.includes(name))
    .map(([name, stored]) => ({ name, stored, key: keyOf(architecture, name) }));
  if (!expected.length)
    return {
      passed: false,
      tensors: [{ name: reference.name, passed: false, problem: 'nothing to compare' }],
      unchecked: [],
    };

  let largestGradient = 0;
  // One gradient that is not finite fails by itself, and must not change what the others are allowed.
  for (const { stored } of expected.filter(({ name }) => isGradient(name))) {
    const largest = largestMagnitude(await stored.read());
    if (Number.isFinite(largest)) largestGradient = Math.max(largestGradient, largest);
  }
  const { relative, floor, noise } = ALLOWANCES[precision];
  const ownError = reference.metadata.computed_in === 'float64' ? 0 : F32_ERROR_PER_WORD * architecture.vocabularySize;
  const allowanceFor = (name: string) =>
    isGradient(name)
      ? { tolerance: tolerance ?? Math.max(relative, ownError), floor: floor * largestGradient }
      : { tolerance: tolerance ?? relative, floor: 0 };

  const parameters = new Parameters(device, { precision, trainable: expected.some(({ key }) => needsBackward(key)) });
  try {
    const { computed, places } = await compute(parameters, checkpoint, reference, inputs, maxTokens);
    const order = [...computed.keys()];
    const rank = (key: string) => (computed.has(key) ? order.indexOf(key) : order.length);
    const tensors: Comparison[] = [];
    for (const { name, stored, key } of expected.sort((a, b) => rank(a.key) - rank(b.key))) {
      const value = computed.get(key);
      tensors.push(
        value
          ? await compare(name, value, stored, inputs, allowanceFor(name))
          : { name, passed: false, problem: 'unknown to this model' },
      );
    }
    return {
      passed: tensors.every(({ passed }) => passed),
      tensors,
      fault: findFault(tensors, places, { forward: noise, backward: Math.max(10 * noise, ownError / 10) }),
      unchecked: uncheckedOf(
        checkpoint,
        parameters,
        expected.map(({ key }) => key),
      ),
    };
  } finally {
    parameters.dispose();
  }
}
