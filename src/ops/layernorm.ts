import { check, checkOptions, NOT_NEGATIVE } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { sumColumns } from './columns';
import { type Dropout, dropout, dropoutParams, MASK } from './combine';
import { asRows, assertShapes, launchRows, mapTensors, sameShape } from './launch';

export interface LayerNormOptions {
  eps?: number;
  residual?: Tensor;
  mask?: Dropout;
}

const OPTIONS = { eps: NOT_NEGATIVE, residual: FLOATS, mask: MASK };

/** Normalises dropout(x) + residual along the last axis. The result is f32, as the residual stream is. */
export function layerNorm(x: Tensor, weight: Tensor, bias: Tensor, options: LayerNormOptions = {}): Tensor {
  check('layerNorm', 'x', x, FLOATS);
  check('layerNorm', 'the weight', weight, FLOATS);
  check('layerNorm', 'the bias', bias, FLOATS);
  checkOptions('layerNorm', options, OPTIONS);
  const { eps = 1e-5, residual, mask } = options;
  const { width } = x;
  const fits = (holds: boolean, rule: string) => assertShapes('layerNorm', holds, rule, { x, weight, bias, residual });
  fits(
    [weight, bias].every((value) => sameShape(value.shape, [width]) && value.dtype === 'f32'),
    `the weight and the bias must be f32 [${width}]`,
  );
  fits(
    !residual || (residual !== x && sameShape(residual.shape, x.shape)),
    'the residual must be another tensor shaped like x',
  );
  if (mask && !residual) return layerNorm(dropout(x, mask), weight, bias, { eps });

  const y = x.like(x.shape, 'f32');
  const joined = residual ? y.like() : x;
  const stats = y.like([x.size / width, 2]);
  const params = { eps, ...dropoutParams(mask) };
  const rows = mapTensors({ x, residual, joined: residual && joined, y, stats }, asRows);
  launchRows('layernorm/forward', width, rows, { tensors: { weight, bias }, params, flops: 8 * x.size });

  return record(y, [x, weight, bias, residual], (dy) => {
    const [dx, dresidual, dweight, dbias] = [x, residual, weight, bias].map((input) =>
      input?.requiresGrad ? gradientOf(input) : undefined,
    );
    if (dx || dresidual) {
      launchRows(
        'layernorm/backward',
        width,
        mapTensors({ dy, joined, stats, dx: dx?.grad, dresidual: dresidual?.grad }, asRows),
        {
          tensors: { weight },
          params: {
            accumulate_dx: Boolean(dx?.accumulate),
            accumulate_dresidual: Boolean(dresidual?.accumulate),
            ...params,
          },
          flops: 14 * x.size,
        },
      );
    }
    const unread = () => ({ grad: bias.like(), accumulate: false });
    if (dweight || dbias)
      sumColumns(asRows(dy), dbias ?? unread(), dweight && { x: asRows(joined), stats, weighted: dweight });
  });
}
