import { check } from '../arguments';
import { record } from '../autograd/tape';
import { FLOATS, type Tensor } from '../autograd/tensor';
import { writeGradient } from './combine';
import { asRows, launchRows, mapTensors } from './launch';

/** Along the last axis. */
export function softmax(x: Tensor, ...unknown: never[]): Tensor {
  check('softmax', 'x', x, FLOATS);
  if (unknown.length) throw new RangeError('softmax takes no axis: it is always along the last');
  const y = x.like();
  launchRows('softmax/forward', x.width, mapTensors({ x, y }, asRows), { flops: 6 * x.size });
  return record(y, [x], (dy) =>
    writeGradient(x, (dx) =>
      launchRows('softmax/backward', x.width, mapTensors({ y, dy, dx }, asRows), { flops: 4 * x.size }),
    ),
  );
}
