import type { Tensor } from '../../autograd/tensor';
import { AdamW } from '../../nn/adamw';
import { Parameters } from '../../nn/parameters';
import { combineInto } from '../../ops/combine';
import type { Case } from '../case';
import { constant } from '../scalar';
import type { Size } from './elementwise';

/** A first step, in which both corrected moments are the clipped gradient's. So large an eps lets the clipping show. */
export function adamwCase(shape: Size): Case {
  const [lr, weightDecay, eps] = [0.5, 0.1, 1e-3];
  return {
    name: `AdamW ${shape}`,
    inputs: [{ shape, f32: true }, { shape }],
    forwardOnly: true,
    timed: /optim\/|condense/,
    run: (start, gradient) => {
      const precision = gradient.dtype === 'f16' ? 'f16' : 'f32';
      const parameters = new Parameters(start.device, { precision, trainable: true });
      const weight = parameters.add('weight', shape, 'matrix');
      const optimizer = new AdamW(parameters, { weightDecay, eps, lossScale: 1 });
      combineInto(weight, start);
      combineInto(weight.grad as Tensor, gradient);
      weight.hasGrad = true;
      optimizer.step(lr);
      return weight;
    },
    want: (start, gradient) => {
      const clip = Math.min(1, 1 / Math.sqrt(gradient.values.reduce((total, value) => total + value * value, 0)));
      return (i) => (j) => {
        const g = clip * gradient.at(i, j).value;
        return constant(start.at(i, j).value * (1 - lr * weightDecay) - (lr * g) / (Math.abs(g) + eps));
      };
    },
  };
}
