// AdamW with gradient clipping and dynamic loss scaling. Every decision is made on the GPU, so a step reads nothing back.

import { check, checkOptions, FRACTION, NOT_NEGATIVE, rule } from '../arguments';
import { scope } from '../autograd/tape';
import { empty, type Tensor, tensor } from '../autograd/tensor';
import type { Device } from '../gpu/device';
import { within } from '../gpu/profiler';
import { ceilDiv, offsetsOf } from '../numbers';
import { firstStage } from '../ops/columns';
import { launch, launchElements, rowSettings, rowsIn, spansOf, vectorFor } from '../ops/launch';
import { type Arena, PARAMETERS, type Parameters, sliceOf } from './parameters';

export interface AdamWOptions {
  beta1?: number;
  beta2?: number;
  eps?: number;
  /** Biases and norms' weights never decay. */
  weightDecay?: number;
  /** The largest norm of all the gradients together; 0 for no limit. */
  clipNorm?: number;
  lossScale?: number;
}

const POSITIVE = rule('a number above 0', (value: number) => Number.isFinite(value) && value > 0);
const OPTIONS = {
  beta1: FRACTION,
  beta2: FRACTION,
  eps: POSITIVE,
  weightDecay: NOT_NEGATIVE,
  clipNorm: NOT_NEGATIVE,
  lossScale: POSITIVE,
};

/** The fields of kernels/optim/state.wgsl. */
const FIELDS = ['lossScale', 'streak', 'correction1', 'correction2', 'norm', 'factor', 'skipped'] as const;
export type OptimizerStatus = Record<(typeof FIELDS)[number], number>;

const INITIAL_LOSS_SCALE = 2 ** 14;
const GROWTH_INTERVAL = 500;
/** Vectors that one invocation adds up for the norm. */
const VECTORS_PER_LANE = 128;

/** An arena's size is a multiple of this. */
const ROW = 128;

const inRows = (flat: Tensor, width: number) => flat.view([flat.size / width, width]);

const TRAINED = rule(
  'Parameters, or an array of distinct f32 variables',
  (value: Tensor[]) =>
    PARAMETERS.holds(value as never) ||
    (Array.isArray(value) &&
      new Set(value).size === value.length &&
      value.every((one) => one?.tracked && one.dtype === 'f32' && one.grad?.dtype === 'f32')),
);

/** Weights that one dispatch updates: an arena, or a variable. */
type Flat = Pick<Arena, 'weight' | 'grad' | 'half' | 'decays'>;

export class AdamW {
  private readonly device: Device;
  private readonly parameters: Parameters | undefined;
  private readonly variables: readonly Tensor[];
  private readonly state: Tensor;
  private readonly groups = new Map<Flat, { grad: Tensor; moment1: Tensor; moment2: Tensor }>();

  /** Plain variables all decay, as in PyTorch. */
  constructor(
    trained: Parameters | readonly Tensor[],
    private readonly options: AdamWOptions = {},
  ) {
    check('AdamW', 'the first argument', trained, TRAINED);
    checkOptions('AdamW', options, OPTIONS);
    this.parameters = 'arenas' in trained ? trained : undefined;
    this.variables = 'arenas' in trained ? trained.tensors : [...trained];
    const flats: Flat[] =
      this.parameters?.arenas ??
      this.variables.map((weight) => ({ weight, grad: weight.grad, half: undefined, decays: true }));
    for (const flat of flats) {
      const { grad } = flat;
      // Clearing an arena's gradients also clears the gaps between them, which count towards the norm.
      if (this.parameters) grad?.clear();
      if (grad) this.groups.set(flat, { grad, moment1: grad.like().clear(), moment2: grad.like().clear() });
    }
    if (!this.groups.size) throw new Error('AdamW: the parameters were not made trainable');
    this.device = this.variables[0].device;
    const { lossScale = this.parameters?.precision === 'f16' ? INITIAL_LOSS_SCALE : 1 } = options;
    this.state = tensor(
      this.device,
      FIELDS.map((field) => (field === 'lossScale' ? lossScale : 0)),
    );
  }

  /** The upstream gradient to give `backward`. */
  get lossScale(): Tensor {
    return this.state.view([]);
  }

  /** Applies the gradients gathered since the last step, unless one is not finite, and forgets them. */
  step(lr: number): void {
    check('AdamW.step', 'the learning rate', lr, NOT_NEGATIVE);
    within(this.device, { phase: 'optimizer' }, () => this.update(lr));
  }

  private update(lr: number): void {
    const { device, parameters } = this;
    if (parameters?.arenas.some((arena) => arena.storages.grad && !this.groups.has(arena)))
      throw new RangeError('AdamW.step: weights were added after the optimizer was made. Make it last');
    const { beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weightDecay = 0.01, clipNorm = 1 } = this.options;
    const { state } = this;
    const betas = { one_minus_beta1: 1 - beta1, one_minus_beta2: 1 - beta2 };
    parameters?.stepped();
    for (const weight of this.variables) {
      if (!weight.hasGrad) weight.grad?.clear();
      weight.hasGrad = false;
    }
    scope(device, () => {
      const partials = this.squares();
      launch(device, 'optim/decide', 1, {
        settings: { ...rowSettings(device, partials.size), VEC: 1 },
        tensors: { partials, state },
        params: {
          ...betas,
          width: partials.size,
          max_norm: clipNorm,
          growth_interval: parameters?.precision === 'f16' ? GROWTH_INTERVAL : 0,
        },
      });
    });
    for (const [{ weight, half, decays }, group] of this.groups) {
      const params = { ...betas, lr, eps, decay: decays ? 1 - lr * weightDecay : 1 };
      launchElements(
        'optim/adamw',
        { weight, half, ...group },
        { tensors: { state }, params, flops: 12 * weight.size },
      );
    }
  }

  /** As of the last step that was recorded before the call. */
  async status(): Promise<OptimizerStatus> {
    const values = await this.state.read();
    return Object.fromEntries(FIELDS.map((field, i) => [field, values[i]])) as OptimizerStatus;
  }

  /** Everything that a resumed run must restore, by name. */
  tensors(): Map<string, Tensor> {
    const named = new Map([['optimizer', this.state]]);
    for (const slot of this.parameters?.slots.filter(({ arena }) => this.groups.has(arena)) ?? []) {
      for (const moment of ['moment1', 'moment2'] as const) {
        named.set(`${moment}.${slot.name}`, sliceOf(slot, this.groups.get(slot.arena)?.[moment]));
      }
    }
    return named;
  }

  dispose(): void {
    this.state.dispose();
    for (const { moment1, moment2 } of this.groups.values()) for (const moment of [moment1, moment2]) moment.dispose();
  }

  private squares(): Tensor {
    const { device } = this;
    const width = VECTORS_PER_LANE * device.kernels.lanes;
    const pieces = [...this.groups.values()].flatMap(({ grad }) => {
      const rows = inRows(grad, grad.size % ROW ? vectorFor(grad.size) : ROW);
      return spansOf(device, rows.shape[0], [rows]).map((span) => {
        const condensed = firstStage.condense(rowsIn(rows, span), true);
        return inRows(condensed, vectorFor(condensed.size));
      });
    });
    const offsets = offsetsOf(pieces.map(({ shape }) => ceilDiv(shape[0], width)));
    const partials = empty(device, [offsets[pieces.length]]);
    pieces.forEach((grad, i) => {
      launch(device, 'optim/squares', offsets[i + 1] - offsets[i], {
        settings: { ...rowSettings(device, 4 * width), VEC: grad.width },
        tensors: { grad, partials, state: this.state },
        params: { width, count: grad.shape[0], first_partial: offsets[i] },
        flops: 3 * grad.size,
      });
    });
    return partials;
  }
}
