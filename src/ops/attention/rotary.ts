import { COUNT, check } from '../../arguments';
import { record } from '../../autograd/tape';
import { FLOATS, type Tensor } from '../../autograd/tensor';
import { writeGradient } from '../combine';
import { assertShapes, launchAlongRows, vectorFor } from '../launch';

/**
 * Turns queries and keys by their tokens' `angles`, which are [tokens, head size]: the cosines, then the sines. A row of `qkv` has
 * `heads` queries, and perhaps fewer keys and values. The result repeats those, so that `attention` gets `heads` of each.
 */
export function rotary(qkv: Tensor, angles: Tensor, heads: number): Tensor {
  check('rotary', 'qkv', qkv, FLOATS);
  check('rotary', 'the angles', angles, FLOATS);
  check('rotary', 'the number of heads', heads, COUNT);
  const [tokens, size] = angles.shape;
  const kvHeads = (qkv.width / size - heads) / 2;
  const divides = Number.isInteger(kvHeads) && kvHeads > 0 && heads % kvHeads === 0;
  const agrees = qkv.shape.length === 2 && qkv.shape[0] === tokens && size % 2 === 0 && divides;
  assertShapes('rotary', agrees, `qkv must have ${heads} queries in equal groups, each with a key and a value`, {
    qkv,
    angles,
  });
  const VEC = vectorFor(size / 2);
  const run = (x: Tensor, y: Tensor, BACKWARD: boolean) =>
    launchAlongRows(
      'attention/rotary',
      qkv.width / 2 / VEC,
      VEC,
      { x, angles, y },
      {
        settings: { HEADS: heads, KV_HEADS: kvHeads, HEAD_SIZE: size, BACKWARD },
        shape: [tokens, heads, kvHeads, size],
        flops: 3 * qkv.size,
      },
    );
  const result = qkv.like([tokens, 3 * heads * size]);
  run(qkv, result, false);
  return record(result, [qkv], (dy) => writeGradient(qkv, (dx) => run(dy, dx, true)));
}
