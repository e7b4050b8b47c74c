// A model's weights, laid out in a few flat buffers so that the optimizer needs only a few dispatches. `slots` maps the
// checkpoint's names to slices of those buffers, and serves loading, saving and verifying.

import { BOOLEAN, check, checkOptions, having, instanceOf, listOf, oneOf, TEXT } from '../arguments';
import { bytesOf, type DType, SHAPE, type Shape, Tensor, variable } from '../autograd/tensor';
import { DEVICE, type Device, PRECISION, type Precision } from '../gpu/device';
import type { Storage } from '../gpu/memory';
import { offsetsOf, product, roundUp } from '../numbers';
import { combineInto } from '../ops/combine';
import { invalidate, prepack } from '../ops/matmul/prepack';
import { RANDOM, type Random } from './random';

/**
 * - `matrix`: decays, and has an f16 copy under mixed precision
 * - `embedding`: decays, and is read in f32
 * - `lora_A`, `lora_B`: LoRA's pair, which are matrices too
 * - `norm`, `bias`: a norm's weight and any bias, which do not decay, and start at 1 and 0
 */
const ROLES = ['matrix', 'embedding', 'lora_A', 'lora_B', 'norm', 'bias'] as const;
export type Role = (typeof ROLES)[number];

/** Every slice starts on a boundary that any adapter can bind, in f16 too. */
const ALIGNMENT = 128;

export class Arena {
  size = 0;
  readonly storages: { weight: Storage; grad?: Storage; half?: Storage };

  constructor(
    private readonly device: Device,
    readonly decays: boolean,
    has: { grad: boolean; half: boolean },
  ) {
    const storage = () => device.memory.allocate(0);
    this.storages = {
      weight: storage(),
      grad: has.grad ? storage() : undefined,
      half: has.half ? storage() : undefined,
    };
  }

  get weight(): Tensor {
    return this.over(this.storages.weight, 'f32');
  }

  get grad(): Tensor | undefined {
    return this.storages.grad && this.over(this.storages.grad, 'f32');
  }

  get half(): Tensor | undefined {
    return this.storages.half && this.over(this.storages.half, 'f16');
  }

  /** Returns where the new room starts, or undefined if this arena can no longer grow by that much. */
  reserve(count: number): number | undefined {
    const [start, size] = [this.size, this.size + roundUp(count, ALIGNMENT)];
    const { weight, grad, half } = this.storages;
    const placed = weight.placed || grad?.placed;
    if (placed || (start && 4 * size > Math.min(this.device.pool.maxBufferSize, 2 ** 30))) return undefined;
    this.size = size;
    weight.bytes = 4 * size;
    if (grad) grad.bytes = 4 * size;
    if (half) half.bytes = bytesOf('f16') * size;
    return start;
  }

  private over(storage: Storage, dtype: DType): Tensor {
    return new Tensor(this.device, storage, 0, [this.size], dtype);
  }
}

/** One tensor of a checkpoint. */
export interface Slot {
  name: string;
  shape: Shape;
  role: Role;
  /** Whether a pretrained checkpoint has it. */
  pretrained: boolean;
  /** Under LoRA, whether it stays the base model's, and so is not saved with a run. */
  fromBase: boolean;
  /** Where its values came from, once it has any. */
  source?: 'checkpoint' | 'random';
  /** Under LoRA, that of the base model's stored values. */
  checksum?: string;
  arena: Arena;
  start: number;
}

/** A slot's part of its arena's weights, or of anything laid out like them. */
export const sliceOf = ({ arena, shape, start }: Slot, flat: Tensor = arena.weight): Tensor => flat.view(shape, start);

export interface ParameterOptions {
  precision?: Precision;
  /** Without it, no memory is set aside for gradients. */
  trainable?: boolean;
  /** Freezes the pretrained weights, and gives their linear layers LoRA matrices of this rank, scaled by alpha / rank. */
  lora?: Lora;
}

export interface Lora {
  rank: number;
  alpha: number;
  /** Blocks before this one get none. */
  firstBlock?: number;
}

export const isLora = ({ role }: Slot): boolean => role === 'lora_A' || role === 'lora_B';

export class Parameters {
  readonly slots: Slot[] = [];
  readonly arenas: Arena[] = [];
  readonly tensors: Tensor[] = [];
  readonly precision: Precision;
  readonly lora: Lora | undefined;
  /** Whether the weights being declared are a pretrained model's. */
  declaringPretrained = false;
  private readonly trainable: boolean;
  private readonly growing = new Map<string, Arena>();

  constructor(
    readonly device: Device,
    options: ParameterOptions = {},
  ) {
    check('Parameters', 'the device', device, DEVICE);
    checkOptions('Parameters', options, {
      precision: PRECISION,
      trainable: BOOLEAN,
      lora: having('{ rank, alpha }', 'rank', 'alpha'),
    });
    const { precision = 'f32', trainable = false, lora } = options;
    this.precision = device.resolve(precision);
    this.trainable = trainable;
    this.lora = lora;
  }

  /**
   * Declares a weight, with undefined contents. Several names stack their tensors along the first axis, on which they may have
   * `lengths` of their own. The result is a vector or a matrix: axes after the first are merged. A `frozen` weight gets no gradient.
   */
  add(
    names: string | string[],
    shape: Shape,
    role: Role,
    options: { frozen?: boolean; lengths?: number[] } = {},
  ): Tensor {
    const parts = [names].flat();
    check('Parameters.add', 'the names', parts, listOf(TEXT));
    check('Parameters.add', 'the shape', shape, SHAPE);
    check('Parameters.add', 'the role', role, oneOf(ROLES));
    checkOptions('Parameters.add', options, { frozen: BOOLEAN, lengths: SHAPE });
    const { frozen, lengths = parts.map(() => shape[0]) } = options;
    const [rest, firsts] = [shape.slice(1), offsetsOf(lengths)];
    const taken = this.slots.find(({ name }) => parts.includes(name));
    if (taken) throw new RangeError(`Parameters.add: there is already a weight named ${taken.name}`);
    const whole = [firsts[parts.length], ...(rest.length ? [product(rest)] : [])];
    const pretrained = this.declaringPretrained && role !== 'lora_A' && role !== 'lora_B';
    const fromBase = pretrained && this.lora !== undefined;
    const { arena, start } = this.reserve(product(whole), role, this.trainable && !frozen && !fromBase);
    this.slots.push(
      ...parts.map((name, i) => ({
        name,
        shape: [lengths[i], ...rest],
        role,
        pretrained,
        fromBase,
        arena,
        start: start + firsts[i] * product(rest),
      })),
    );
    const weight = arena.weight.view(whole, start);
    weight.half = arena.half?.view(whole, start);
    if (arena.grad) variable(weight, arena.grad.view(whole, start));
    this.tensors.push(weight);
    return weight;
  }

  /** Declares a pretrained model's weights. */
  pretrained<Model>(declare: () => Model): Model {
    this.declaringPretrained = true;
    try {
      return declare();
    } finally {
      this.declaringPretrained = false;
    }
  }

  /**
   * Gives slots the values that an untrained transformer starts with. By default those that have none yet or, if all do, those
   * that came from no checkpoint.
   */
  initialize(random: Random, slots?: Slot[]): void {
    check('initialize', 'the generator', random, RANDOM);
    const fresh = this.slots.filter(({ source }) => !source);
    for (const slot of slots ?? (fresh.length ? fresh : this.slots.filter(({ source }) => source === 'random'))) {
      slot.source = 'random';
      const size = product(slot.shape);
      const constant = slot.role === 'norm' || slot.role === 'bias' || slot.role === 'lora_B';
      // As in PEFT, A is even over ±1 / √inputs.
      const deviation = slot.role === 'lora_A' ? (3 * slot.shape[1]) ** -0.5 : 0.02;
      sliceOf(slot).write(
        constant ? new Float32Array(size).fill(Number(slot.role === 'norm')) : random.uniform(size, deviation),
      );
    }
    this.changed();
  }

  /** Call this after writing to the weights. */
  changed(): void {
    this.invalidate();
    for (const { weight, half } of this.arenas) if (half) combineInto(half, weight);
  }

  /** Lets matmuls keep what they derive from the weights, at the cost of a second copy on a CPU driver. */
  prepack(): void {
    for (const weight of this.tensors) prepack(weight.half ?? weight);
  }

  /** After an optimizer's step, the trained weights' packs are stale. Frozen ones, as under LoRA, are worth keeping packed. */
  stepped(): void {
    for (const weight of this.tensors) (weight.grad ? invalidate : prepack)(weight.half ?? weight);
  }

  /** Ends `prepack`. */
  invalidate(): void {
    for (const weight of this.tensors) invalidate(weight.half ?? weight);
  }

  dispose(): void {
    this.invalidate();
    for (const { storages } of this.arenas) for (const storage of Object.values(storages)) storage?.release();
  }

  private reserve(count: number, role: Role, grad: boolean): { arena: Arena; start: number } {
    const decays = role !== 'norm' && role !== 'bias';
    const half = decays && role !== 'embedding' && this.precision === 'f16';
    const kind = `${decays} ${half} ${grad}`;
    const open = this.growing.get(kind);
    const start = open?.reserve(count);
    if (open && start !== undefined) return { arena: open, start };
    const arena = new Arena(this.device, decays, { grad, half });
    this.arenas.push(arena);
    this.growing.set(kind, arena);
    arena.reserve(count);
    return { arena, start: 0 };
  }
}

export const PARAMETERS = instanceOf(Parameters, 'Parameters');
