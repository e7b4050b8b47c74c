// AdamW with gradient clipping and dynamic loss scaling. Every decision is made on the GPU, so a step reads nothing back.

import { check, checkOptions, FRACTION, NOT_NEGATIVE, rule } from '../arguments';
import { scope } from '../autograd/tape';
import { empty, type Tensor, tensor } from '../autograd/tensor';
import { ceilDiv, offsetsOf } from '../numbers';
import { launch, launchMap, rowSettings, spansOf } from '../ops/launch';
import { type Arena, PARAMETERS, type Parameters, sliceOf } from './parameters';

export interface AdamWOptions {
  beta1?: number;
  beta2?: number;
  eps?: number;
  /** Biases and layernorm gains never decay. */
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

export class AdamW {
  private readonly state: Tensor;
  private readonly groups = new Map<Arena, { grad: Tensor; moment1: Tensor; moment2: Tensor }>();

  constructor(
    private readonly parameters: Parameters,
    private readonly options: AdamWOptions = {},
  ) {
    check('AdamW', 'the first argument', parameters, PARAMETERS);
    checkOptions('AdamW', options, OPTIONS);
    const { lossScale = parameters.precision === 'f16' ? INITIAL_LOSS_SCALE : 1 } = options;
    this.state = tensor(
      parameters.device,
      FIELDS.map((field) => (field === 'lossScale' ? lossScale : 0)),
    );
    for (const arena of parameters.arenas) {
      const { grad } = arena;
      // Clearing the gradients also clears the gaps between them, which count towards the norm.
      if (grad)
        this.groups.set(arena, { grad: grad.clear(), moment1: grad.like().clear(), moment2: grad.like().clear() });
    }
    if (!this.groups.size) throw new Error('AdamW: the parameters were not made trainable');
  }

  /** The upstream gradient to give `backward`. */
  get lossScale(): Tensor {
    return this.state.view([]);
  }

  /** Applies the gradients gathered since the last step, unless one is not finite, and forgets them. */
  step(lr: number): void {
    const { device, precision, tensors, arenas } = this.parameters;
    check('AdamW.step', 'the learning rate', lr, NOT_NEGATIVE);
    if (arenas.some((arena) => arena.blocks.grad && !this.groups.has(arena)))
      throw new RangeError('AdamW.step: weights were added after the optimizer was made. Make it last');
    const { beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weightDecay = 0.01, clipNorm = 1 } = this.options;
    const { state } = this;
    const rates = { rate1: 1 - beta1, rate2: 1 - beta2 };
    this.parameters.letMove();
    for (const weight of tensors) {
      if (!weight.hasGrad) weight.grad?.clear();
      weight.hasGrad = false;
    }
    scope(device, () => {
      const partials = this.squares();
      launch(device, 'optim/decide', 1, {
        settings: rowSettings(device, 1),
        tensors: { partials, state },
        params: {
          ...rates,
          width: partials.size,
          max_norm: clipNorm,
          growth_interval: precision === 'f16' ? GROWTH_INTERVAL : 0,
        },
      });
    });
    for (const [{ weight, half, decays }, group] of this.groups) {
      const params = { ...rates, lr, eps, shrink: decays ? 1 - lr * weightDecay : 1 };
      launchMap('optim/adamw', { weight, half, ...group }, { tensors: { state }, params, flops: 12 * weight.size });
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
    for (const slot of this.parameters.slots.filter(({ arena }) => this.groups.has(arena))) {
      for (const moment of ['moment1', 'moment2'] as const) {
        named.set(`${moment}.${slot.name}`, sliceOf(slot, this.groups.get(slot.arena)?.[moment]));
      }
    }
    return named;
  }

  dispose(): void {
    for (const value of this.tensors().values()) value.dispose();
  }

  private squares(): Tensor {
    const { device } = this.parameters;
    const width = VECTORS_PER_LANE * device.kernels.lanes;
    const pieces = [...this.groups.values()].flatMap(({ grad }) => {
      const vectors = grad.view([grad.size / 4, 4]);
      return spansOf(device, vectors.shape[0], [vectors]).map(({ first, count }) => vectors.rows(first, count));
    });
    const offsets = offsetsOf(pieces.map(({ shape }) => ceilDiv(shape[0], width)));
    const partials = empty(device, [offsets[pieces.length]]);
    pieces.forEach((grad, i) => {
      launch(device, 'optim/squares', offsets[i + 1] - offsets[i], {
        settings: rowSettings(device, 4),
        tensors: { grad, partials, state: this.state },
        params: { width, count: grad.shape[0], first_partial: offsets[i] },
        flops: 3 * grad.size,
      });
    });
    return partials;
  }
}
