// Launches the matmul variant for CPU drivers: pack each operand into panels, then multiply.

import type { RegisterTile } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, vectorFor } from '../launch';
import { costOf, operandParams, type Piece, type Window } from './piece';

/** As in kernels/matmul/panels.wgsl. */
const STEPS_PER_LINE = 64;

/** A weight that is holding still is packed only once. */
function pack(role: string, window: Window, PANEL: number, steps: number) {
  const { matrix, alongK, columns, panels: held } = window;
  const { device } = matrix;
  const key = [matrix.offset, matrix.shape[0], alongK, columns.first, columns.count, PANEL, steps].join();
  const packed = held?.get(key);
  if (packed) return packed;

  const rows = alongK ? matrix.shape[0] : columns.count;
  const [width, height] = [STEPS_PER_LINE * PANEL, ceilDiv(ceilDiv(rows, PANEL) * steps, STEPS_PER_LINE)];
  const panels = held
    ? device.createTexture('packed weight', width, height)
    : device.scratchTexture(role, width, height);
  held?.set(key, panels);
  launch(device, 'matmul/pack', alongK ? ceilDiv(rows, device.kernels.lanes) : steps, {
    settings: { THREADS: device.kernels.lanes, PANEL, ALONG_K: alongK, A_VEC: vectorFor(matrix.width) },
    tensors: { a: matrix },
    textures: { panels },
    params: { ...operandParams('a', window), steps },
    bytes: matrix.bytes + 16 * rows * steps,
  });
  return panels;
}

/** A product with few rows gets one tile of just that height, so that B is read once and no row is wasted. */
function tileFor(tile: RegisterTile, m: number): RegisterTile {
  const A_VECTORS = ceilDiv(m, tile.LANES);
  if (A_VECTORS > tile.A_VECTORS + 1) return tile;
  // A taller tile is unrolled less, to stay in the processor's cache of decoded instructions.
  return { ...tile, A_VECTORS, QUADS: A_VECTORS > tile.A_VECTORS ? 1 : tile.QUADS };
}

export function onRegisters(device: Device, usual: RegisterTile, piece: Piece): void {
  const { m, n, k, a, b, output } = piece;
  const tile = tileFor(usual, m);
  const [tileM, tileN] = [tile.A_VECTORS * tile.LANES, tile.B_VECTORS * tile.LANES];
  const steps = roundUp(ceilDiv(k, 4), usual.QUADS);
  launch(device, 'matmul/register', ceilDiv(m, tileM) * ceilDiv(n, tileN), {
    settings: { ...tile, ...output.settings },
    tensors: output.tensors,
    textures: { a_panels: pack('a', a, tileM, steps), b_panels: pack('b', b, tileN, steps) },
    params: { ...output.params, k, k_slice: k, steps },
    ...costOf(piece),
  });
}
