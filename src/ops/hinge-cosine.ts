import { BOOLEAN, check, listOf, NUMBER } from '../arguments';
import { record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { totalOf } from './columns';
import { writeGradient } from './combine';
import { assertShapes, launchRows } from './launch';

/**
 * Rows 2i and 2i + 1 of x are a pair, at distance d = 1 - cos. Returns the mean of d over the pairs that should `agree`
 * and max(0, 1 - d) over the others, times `weight`.
 */
export function hingeCosine(x: Tensor, agree: readonly boolean[], weight = 1): Tensor {
  check('hingeCosine', 'x', x, FLOATS);
  check('hingeCosine', 'agree', agree, listOf(BOOLEAN));
  check('hingeCosine', 'the weight', weight, NUMBER);
  const { device, width } = x;
  const count = agree.length;
  assertShapes(
    'hingeCosine',
    x.shape.length === 2 && x.shape[0] === 2 * count,
    `there must be two rows for each of ${count} pairs`,
    { x },
  );

  const paired = (value: Tensor) => value.view([count, 2 * width]);
  const rows = { x: paired(x), agree: tensor(device, agree.map(Number), [count], 'u32') };
  const run = (y: Tensor, upstream?: Tensor) =>
    launchRows(
      'loss/hinge-cosine',
      width,
      { ...rows, y },
      { tensors: { upstream }, params: { weight: weight / count }, flops: 3 * x.size },
    );
  const terms = x.like([count], 'f32');
  run(terms);
  return record(totalOf(terms), [x], (upstream) => writeGradient(x, (dx) => run(paired(dx), upstream)));
}
