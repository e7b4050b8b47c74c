// Launches the matmul variant for CPU drivers: lay each operand out in strips, then multiply.

import type { Tiles } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import { STRIP } from '../../gpu/strips';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, vectorFor } from '../launch';
import { costOf, operandParams, type Piece, packedOnce, type Window } from './piece';

/** `tile` is how many of the operand's rows (A) or columns (B) are read together. */
function pack(role: string, window: Window, tile: number, lasting: boolean) {
  const { matrix, alongK, columns } = window;
  const { device } = matrix;
  const lines = matrix.shape[0];
  const [height, width] = alongK ? [roundUp(lines, tile), columns.count] : [lines, roundUp(columns.count, tile)];
  const strips = lasting
    ? device.strips.create('packed weight', height, width)
    : device.strips.scratch(role, height, width);
  const bytes = lines * columns.count * (4 + matrix.bytes / matrix.size);
  // A copy is four times faster than a kernel, but converts nothing, and needs whole strips.
  if (matrix.dtype === 'f32' && matrix.width % STRIP === 0 && columns.count % 4 === 0) {
    const source = {
      buffer: matrix.block.allocation,
      offset: matrix.offset + 4 * columns.first,
      stride: 4 * matrix.width,
    };
    device.timed('matmul/copy', { shape: matrix.shape.join('x'), flops: 0, bytes }, () =>
      device.strips.copy(strips, source, lines, columns.count),
    );
  } else {
    launch(device, 'matmul/pack', lines, {
      settings: { THREADS: device.kernels.lanes, A_VEC: vectorFor(matrix.width) },
      tensors: { a: matrix },
      textures: { strips },
      params: operandParams('a', window),
      bytes,
    });
  }
  return strips;
}

const stripsOf = (role: string, window: Window, tile: number) =>
  packedOnce(window, ['strips', tile], (lasting) => pack(role, window, tile, lasting));

export function onRegisters(device: Device, tile: NonNullable<Tiles['register']>, piece: Piece): void {
  const { m, n, k, a, b, output } = piece;
  const rows = m === 1 && a.alongK ? { ROWS: 1, GROUPS: 1 } : { ROWS: 4, GROUPS: tile.GROUPS };
  const tileN = tile.B_VECTORS * tile.LANES;
  launch(device, 'matmul/register', ceilDiv(m, rows.ROWS * rows.GROUPS) * ceilDiv(n, tileN), {
    settings: { A_ALONG_K: a.alongK, B_ALONG_K: b.alongK, ...tile, ...rows, ...output.settings },
    tensors: output.tensors,
    textures: { a_strips: stripsOf('a', a, 4), b_strips: stripsOf('b', b, tileN) },
    params: { k, k_slice: k, ...output.params },
    ...costOf(piece),
  });
}
