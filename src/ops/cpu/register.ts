// Launches the matmul variant for CPU drivers: lay each operand out in strips, then multiply.

import type { Tile } from '../../gpu/choice';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, vectorFor } from '../launch';
import { packedOnce } from '../matmul/prepack';
import { costOf, layoutOf, type Problem, runLength, type Window } from '../matmul/problem';
import { type MatmulVariant, tilesOf } from '../matmul/variant';
import { simdWidth } from './simd';
import { bound, copyToStrips, createStrips, MAX_STRIPS_EXTENT, STRIP, scratchStrips } from './strips';

/** `tile` is how many of the operand's rows (A) or columns (B) are read together. */
function pack(role: string, window: Window, tile: number, lasting: boolean) {
  const { matrix, kMajor, columns } = window;
  const { device } = matrix;
  const lines = matrix.shape[0];
  const [height, width] = kMajor ? [roundUp(lines, tile), columns.count] : [lines, roundUp(columns.count, tile)];
  const strips = lasting
    ? createStrips(device, 'packed weight', height, width)
    : scratchStrips(device, role, height, width);
  const bytes = lines * columns.count * (4 + matrix.bytes / matrix.size);
  // A copy is four times faster than a kernel, but converts nothing, and needs whole strips.
  if (matrix.dtype === 'f32' && matrix.width % STRIP === 0 && columns.count % 4 === 0) {
    const source = {
      buffer: matrix.storage.allocation,
      offset: matrix.offset + 4 * columns.first,
      stride: 4 * matrix.width,
    };
    copyToStrips(device, strips, source, [lines, columns.count], { shape: matrix.shape.join('x'), flops: 0, bytes });
  } else {
    launch(device, 'cpu/pack', lines, {
      settings: {
        THREADS: device.kernels.lanes,
        A_VEC: vectorFor(matrix.width),
        B_VEC: 1,
        A_K_MAJOR: kMajor,
        B_K_MAJOR: false,
      },
      tensors: { a: matrix, b: matrix },
      others: { strips: bound(strips, 'write-only') },
      params: { a_window: layoutOf(window), b_window: layoutOf(window) },
      bytes,
    });
  }
  return strips;
}

const stripsOf = (role: string, window: Window, tile: number) =>
  packedOnce(window, ['strips', tile], (lasting) => pack(role, window, tile, lasting));

function onRegisters(problem: Problem, tile: Tile): void {
  const { device } = problem.a.matrix;
  const { m, n, k, a, b, output } = problem;
  const rows = m === 1 && a.kMajor ? { ROWS: 1, GROUPS: 1 } : { ROWS: 4, GROUPS: tile.GROUPS };
  const tileN = tile.B_VECTORS * tile.LANES;
  launch(device, 'cpu/register', ceilDiv(m, rows.ROWS * rows.GROUPS) * ceilDiv(n, tileN), {
    settings: {
      TILE_M: rows.ROWS * rows.GROUPS,
      TILE_N: tileN,
      A_K_MAJOR: a.kMajor,
      B_K_MAJOR: b.kMajor,
      ...tile,
      ...rows,
      ...output.settings,
    },
    tensors: output.tensors,
    others: { a_strips: bound(stripsOf('a', a, 4)), b_strips: bound(stripsOf('b', b, tileN)) },
    params: { k, k_slice: k, ...output.params },
    ...costOf(problem),
  });
}

export const register: MatmulVariant = {
  name: 'register',
  forCpu: true,
  tileFor(adapter) {
    const LANES = simdWidth(adapter);
    return LANES && LANES <= 16 ? { LANES, GROUPS: 16, B_VECTORS: 8 } : undefined;
  },
  tuning: tilesOf('GROUPS B_VECTORS', [
    [8, 8],
    [16, 8],
    [24, 8],
    [16, 4],
  ]),
  longest: MAX_STRIPS_EXTENT,
  // It cannot split K, which is how the other variants sum a long one in runs.
  longestK: (k, result) => (result === 'f32' ? runLength(k) : MAX_STRIPS_EXTENT),
  launch: onRegisters,
};
