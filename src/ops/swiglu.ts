import { check } from '../arguments';
import { record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { writeGradient } from './combine';
import { assertShapes, launchAlongRows, type Tensors, vectorFor } from './launch';

/** silu(gate) · up, where each row of x is the gate and then up. */
export function swiglu(x: Tensor): Tensor {
  check('swiglu', 'x', x, FLOATS);
  assertShapes('swiglu', x.shape.length === 2 && x.width % 2 === 0, 'x must be [rows, 2 · width]', { x });
  const y = x.like([x.shape[0], x.width / 2]);
  const VEC = vectorFor(y.width);
  const run = (tensors: Tensors) =>
    launchAlongRows('elementwise/swiglu', y.width / VEC, VEC, tensors, { shape: y.shape, flops: 8 * y.size });
  run({ x, dy: undefined, y });
  return record(y, [x], (dy) => writeGradient(x, (dx) => run({ x, dy, y: dx })));
}
