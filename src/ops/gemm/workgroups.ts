// Launches the matmul variants for GPUs, splitting K when there are too few output tiles to keep one busy.

import type { ProductChoice } from '../../gpu/choice';
import type { Device } from '../../gpu/device';
import type { Settings } from '../../gpu/template';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, vectorFor } from '../launch';
import { costOf, join, NO_EPILOGUE, operandParams, type Piece, runLength } from './piece';

/** Up to this many rows, a product's time goes to reading B. */
const THIN_ROWS = 8;
/** A shorter slice of K spends more on its partial sums than it gains. */
const SHORTEST_SLICE = 256;
const MAX_PARTIAL_BYTES = 2 ** 27;

function kernelFor({ matmul: variant, tiles }: ProductChoice, { m, a }: Piece) {
  const { tensor } = tiles;
  const isThin = m <= THIN_ROWS && a.alongK;
  if (variant === 'tensor' && tensor && !isThin) {
    return {
      kernel: 'matmul/tensor',
      settings: tensor,
      m: tensor.SUBGROUPS_M * tensor.FRAGMENTS_M * tensor.FRAGMENT_M,
      n: tensor.SUBGROUPS_N * tensor.FRAGMENTS_N * tensor.FRAGMENT_N,
      k: tensor.FRAGMENTS_K * tensor.FRAGMENT_K,
    };
  }
  const settings = isThin ? { TILE_M: m === 1 ? 1 : 4, TILE_N: 32, TILE_K: 128 } : tiles.tiled;
  return {
    kernel: isThin ? 'matmul/thin' : 'matmul/tiled',
    settings,
    m: settings.TILE_M,
    n: settings.TILE_N,
    k: settings.TILE_K,
  };
}

export function onWorkgroups(device: Device, choice: ProductChoice, piece: Piece): void {
  const { m, n, k, a, b, output } = piece;
  const tile = kernelFor(choice, piece);
  const tiles = ceilDiv(m, tile.m) * ceilDiv(n, tile.n);
  const useful = Math.max(Math.min(choice.busyGroups / tiles, k / SHORTEST_SLICE), k / runLength(k));
  const wanted = Math.min(useful, Math.min(device.bindingLimit, MAX_PARTIAL_BYTES) / (4 * m * n));
  const sliceLength = roundUp(ceilDiv(k, Math.max(1, Math.floor(wanted))), tile.k);
  const slices = ceilDiv(k, sliceLength);
  const operands: Settings = {
    A_ALONG_K: a.alongK,
    B_ALONG_K: b.alongK,
    A_VEC: vectorFor(a.matrix.width),
    B_VEC: vectorFor(b.matrix.width),
  };
  const multiply = (target: Piece['output']) =>
    launch(device, tile.kernel, tiles * slices, {
      settings: Object.assign(operands, tile.settings, target.settings),
      tensors: { a: a.matrix, b: b.matrix, ...target.tensors },
      params: { k, k_slice: sliceLength, ...target.params, ...operandParams('a', a), ...operandParams('b', b) },
      ...costOf(piece),
    });
  if (slices === 1) {
    multiply(output);
    return;
  }
  device.memory.scope(() => {
    const partial = a.matrix.like([slices, m, n], 'f32');
    multiply({
      settings: { VEC: output.settings.VEC, ACTIVATION: undefined },
      tensors: { c: partial, ...NO_EPILOGUE },
      params: { m, n, c_stride: n, c_start: 0, accumulate: false },
    });
    join(partial, piece);
  });
}
