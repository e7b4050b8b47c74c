// Launches the matmul variants for GPUs, splitting K when there are too few output tiles to keep one busy.

import type { MatmulChoice } from '../../gpu/choice';
import type { Settings } from '../../gpu/template';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, vectorFor } from '../launch';
import { costOf, join, NO_EPILOGUE, operandParams, type Problem, runLength } from './problem';

/** Up to this many rows, a product's time goes to reading B. */
const THIN_ROWS = 8;
/** A shorter slice of K spends more on its partial sums than it gains. */
const SHORTEST_SLICE = 256;
const MAX_PARTIAL_BYTES = 2 ** 27;

/** A kernel, and the part of a matmul that one of its workgroups takes at a time. */
interface Tiling {
  kernel: string;
  settings: Settings;
  m: number;
  n: number;
  k: number;
}

function thin(rows: number): Tiling {
  const [m, n, k] = [rows === 1 ? 1 : 4, 32, 128];
  return { kernel: 'matmul/thin', settings: { TILE_M: m, TILE_N: n, TILE_K: k }, m, n, k };
}

export function onWorkgroups(problem: Problem, usual: Tiling, choice: MatmulChoice): void {
  const { m, n, k, a, b, output } = problem;
  const { device } = a.matrix;
  const tile = m <= THIN_ROWS && a.alongK ? thin(m) : usual;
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
  const multiply = (target: Problem['output']) =>
    launch(device, tile.kernel, tiles * slices, {
      settings: Object.assign(operands, tile.settings, target.settings),
      tensors: { a: a.matrix, b: b.matrix, ...target.tensors },
      params: { k, k_slice: sliceLength, ...target.params, ...operandParams('a', a), ...operandParams('b', b) },
      ...costOf(problem),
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
    join(partial, problem);
  });
}
