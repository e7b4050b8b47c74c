import { check, checkOptions, NOT_NEGATIVE, oneOf } from '../arguments';
import { gradientOf, isRecorded, record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { ceilDiv } from '../numbers';
import { sumColumns, type Target } from './columns';
import { DROPOUT, type Dropout, dropout, dropoutParams } from './combine';
import { asRows, assertShapes, launchRows, launchSpans, mapTensors, rowSettings, sameShape, vectorFor } from './launch';

export interface LayerNormOptions {
  eps?: number;
  residual?: Tensor;
  dropout?: Dropout;
  /** The result is f32, as the residual stream is. For a matmul in mixed precision, it can have an f16 `copy`, or be `only` f16. */
  half?: 'copy' | 'only';
}

const OPTIONS = { eps: NOT_NEGATIVE, residual: FLOATS, dropout: DROPOUT, half: oneOf(['copy', 'only']) };

/** The vectors of each row that a workgroup adds up for the weight's gradient. In f32, two fill a sector of a GPU's cache. */
const COLUMNS = 2;

/** What the forward pass keeps, as matrices. `joined` is what it normalised. */
interface Saved {
  joined: Tensor;
  stats: Tensor;
  weight: Tensor;
  centred: boolean;
  dropout?: Dropout;
}

type Targets = Record<'dx' | 'dresidual' | 'dweight' | 'dbias', Target | undefined>;

function differentiate(dy: Tensor, { joined, stats, weight, centred, dropout }: Saved, targets: Targets): void {
  const { device, width, shape } = dy;
  const { dx, dresidual, dweight } = targets;
  const dbias = targets.dbias ?? (dweight && { grad: weight.like(), accumulate: false });
  // A CPU driver deals workgroups out in runs, so one thread would get all the columns.
  const fused = dbias && (dx || dresidual) && device.kernels.columnLanes > 1 && 4 * dy.size <= device.bindingLimit;
  if (dbias && !fused) sumColumns(dy, dbias, dweight && { joined, stats, weighted: dweight });
  if (!dx && !dresidual) return;
  const settings = rowSettings(device, width);
  const WIDTH = width / settings.VEC;
  const columnGroups = fused ? ceilDiv(WIDTH, COLUMNS) : 0;
  launchSpans(
    'layernorm/backward',
    mapTensors({ dy, joined, stats, dx: dx?.grad, dresidual: dresidual?.grad }, asRows),
    { WIDTH, CENTRED: centred, COLUMN_LANES: settings.THREADS / COLUMNS, ...settings },
    {
      tensors: fused ? { weight, sums: dbias.grad, weighted: dweight?.grad } : { weight },
      params: {
        width: WIDTH,
        rows: shape[0],
        column_groups: columnGroups,
        accumulate_dx: Boolean(dx?.accumulate),
        accumulate_dresidual: Boolean(dresidual?.accumulate),
        accumulate_sums: Boolean(dbias?.accumulate),
        accumulate_weighted: Boolean(dweight?.accumulate),
        ...dropoutParams(dropout),
      },
      flops: 14 * dy.size,
    },
    (rows) => ({ groups: columnGroups + rows }),
  );
}

function normalise(op: string, x: Tensor, weight: Tensor, bias: Tensor | undefined, options: LayerNormOptions): Tensor {
  check(op, 'x', x, FLOATS);
  check(op, 'the weight', weight, FLOATS);
  checkOptions(op, options, OPTIONS);
  const { eps = 1e-5, residual, half } = options;
  const { width } = x;
  const fits = (holds: boolean, rule: string) => assertShapes(op, holds, rule, { x, weight, bias, residual });
  fits(
    [weight, bias ?? weight].every((value) => sameShape(value.shape, [width]) && value.dtype === 'f32'),
    `the weight and the bias must be f32 [${width}]`,
  );
  fits(
    !residual || (residual !== x && sameShape(residual.shape, x.shape)),
    'the residual must be another tensor shaped like x',
  );
  if (options.dropout && !residual) return normalise(op, dropout(x, options.dropout), weight, bias, { eps, half });

  const inputs = [x, weight, bias, residual];
  const y = x.like(x.shape, half === 'only' ? 'f16' : 'f32');
  if (half === 'copy') y.half = x.like(x.shape, 'f16');
  const joined = residual && isRecorded(...inputs) ? x.like(x.shape, 'f32') : undefined;
  const stats = x.like([x.size / width, 2], 'f32');
  const results = half === 'only' ? { half: y } : { y, half: y.half };
  launchRows('layernorm/forward', width, mapTensors({ x, residual, joined, stats, ...results }, asRows), {
    settings: { WIDTH: width / vectorFor(width) },
    tensors: { weight, bias },
    params: { eps, ...dropoutParams(options.dropout) },
    flops: 8 * x.size,
  });

  return record(y, inputs, (dy) => {
    const [dx, dweight, dbias, dresidual] = inputs.map((input) =>
      input?.requiresGrad ? gradientOf(input) : undefined,
    );
    const saved = { joined: asRows(joined ?? x), stats, weight, centred: Boolean(bias), dropout: options.dropout };
    differentiate(asRows(dy), saved, { dx, dresidual, dweight, dbias });
  });
}

/** Normalises dropout(x) + residual along the last axis. */
export function layerNorm(x: Tensor, weight: Tensor, bias: Tensor, options: LayerNormOptions = {}): Tensor {
  check('layerNorm', 'the bias', bias, FLOATS);
  return normalise('layerNorm', x, weight, bias, options);
}

/** Divides dropout(x) + residual by its root mean square along the last axis. */
export const rmsNorm = (x: Tensor, weight: Tensor, options: LayerNormOptions = {}): Tensor =>
  normalise('rmsNorm', x, weight, undefined, options);
