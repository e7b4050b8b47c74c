// The first stage of a long sum under lavapipe, whose ordinary kernels would gather every value.

import type { Tensor } from '../../autograd/tensor';
import { ceilDiv } from '../../numbers';
import { launch } from '../launch';
import { panel } from './panel';

const [ROWS, COLUMNS] = [32, 64];
/** A smaller sum takes less time than another dispatch, let alone another pipeline. */
const FEWEST_VALUES = 2 ** 17;

export function condense(x: Tensor, NORMS: boolean): Tensor {
  const { device, shape, width } = x;
  const { matmul, tiles } = device.kernels;
  const fits = x.dtype === 'f32' && width % COLUMNS === 0 && x.bytes <= device.bindingLimit;
  if (matmul !== panel.name || !fits || x.size < FEWEST_VALUES || shape[0] < ROWS) return x;
  const y = x.like([ceilDiv(shape[0], ROWS), width]);
  launch(device, 'cpu/condense', [width / COLUMNS, y.shape[0], 1], {
    settings: { LANES: tiles[matmul]?.LANES, ROWS, COLUMNS, NORMS },
    tensors: { x, y },
    params: { rows: shape[0], width: width / 4 },
    flops: x.size,
  });
  return y;
}
