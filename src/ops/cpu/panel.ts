// Launches the matmul variant for lavapipe: lay each operand out in panels, multiply a slice of K at a time, then finish.

import { empty, type Tensor } from '../../autograd/tensor';
import type { Tile } from '../../gpu/choice';
import { ceilDiv, roundUp } from '../../numbers';
import { launch, present } from '../launch';
import { packedOnce } from '../matmul/prepack';
import { costOf, layoutOf, type Problem, reduceSplitK, type Window } from '../matmul/problem';
import { type MatmulVariant, tilesOf } from '../matmul/variant';
import { simdWidth } from './simd';

/** The most rows, columns and k in a problem, which keeps its panels and sums inside a binding. */
const LONGEST_PANEL = 4096;
/** K is padded to a multiple of this, which is also the depth of the dispatches that take its end. */
const BLOCK = 32;
/** A band's columns of B should stay in the second-level cache. */
const WIDEST_BAND = 576;
/** With no more sums than this, a dispatch costs more than keeping its sums apart and adding them later. */
const FEW_SUMS = 2 ** 12;
/** A pipeline takes the square of its depth to compile, so a matmul with few rows or few multiply-adds goes no deeper than this. */
const SMALL = { DEPTH: 128, ROWS: 128, WORK: 2 ** 26 };

/** Returns [blocks of k, values in a block]. The rows (A) or columns (B) are padded to a multiple of `granule`. */
function pack(window: Window, WIDTH: number, granule: number, lasting: boolean): Tensor {
  const { matrix, kMajor, columns } = window;
  const { device } = matrix;
  const lines = matrix.shape[0];
  // A few hundred values to a workgroup, in whole cache lines: compiling takes the square of their number.
  const span = Math.min(WIDTH, 16);
  const [LINES, RUN] = kMajor ? [span, BLOCK] : [8, 4 * span];
  const [height, width] = kMajor
    ? [roundUp(lines, granule), roundUp(columns.count, BLOCK)]
    : [roundUp(lines, BLOCK), roundUp(roundUp(columns.count, granule), RUN)];
  const shape = kMajor ? [width / BLOCK, height * BLOCK] : [height / BLOCK, width * BLOCK];
  const panels = empty(device, shape);
  if (lasting) device.memory.detach(panels.storage);
  launch(device, 'cpu/panel-pack', [width / RUN, height / LINES, 1], {
    settings: { K_MAJOR: kMajor, WHOLE: width === columns.count, WIDTH, BLOCK, LINES, RUN },
    tensors: { a: matrix, panels },
    params: { block: panels.width, window: layoutOf(window) },
    bytes: lines * columns.count * (4 + matrix.bytes / matrix.size),
  });
  return panels;
}

const panelsOf = (window: Window, width: number, granule: number) =>
  packedOnce(window, ['panels', width, granule], (lasting) => pack(window, width, granule, lasting));

/** The dispatches that take K's blocks. Each takes `depth` of them from `first` on, for each of its slices. */
function passesOf({ m, n, k }: Problem, deepest: number) {
  const blocks = ceilDiv(k, BLOCK);
  const [deep, usual] = [deepest / BLOCK, Math.min(deepest, SMALL.DEPTH) / BLOCK];
  if (m * n <= FEW_SUMS && blocks % usual === 0)
    return { slices: blocks / usual, passes: [{ first: 0, depth: usual }] };
  const depths = m <= SMALL.ROWS || m * n * k < SMALL.WORK ? [usual] : [deep, usual, usual / 2];
  const passes: { first: number; depth: number }[] = [];
  for (let first = 0; first < blocks; first += passes[passes.length - 1].depth)
    passes.push({ first, depth: depths.find((count) => count <= blocks - first) ?? 1 });
  return { slices: 1, passes };
}

function tileOf(wide: Tile, { m, n, k }: Problem): Tile {
  const width = wide.SUBGROUPS * wide.VECTORS * wide.LANES;
  // A matmul with few columns, as LoRA's are, would be mostly padding.
  if (2 * n <= width) return { ...wide, VECTORS: 1, SUBGROUPS: 1 };
  // Ragged tiles need a second kernel, which half as wide ones spare a large matmul with 576 columns.
  const halves = n % width === width / 2 && wide.SUBGROUPS > 1 && m * n * k >= SMALL.WORK;
  return { ...wide, SUBGROUPS: wide.SUBGROUPS / (halves ? 2 : 1) };
}

function onPanels(problem: Problem, wide: Tile): void {
  const { device } = problem.a.matrix;
  const { m, n, k, output } = problem;
  const { c, bias, residual } = output.tensors;
  const tile = tileOf(wide, problem);
  // A single row, as in decoding, is its own panel.
  const { matrix } = problem.a;
  const isPanel = m === 1 && matrix.dtype === 'f32' && matrix.size === k && k % BLOCK === 0;
  if (isPanel) tile.ROWS = 1;
  const granule = tile.SUBGROUPS * tile.VECTORS * tile.LANES;
  const groups = ceilDiv(n, granule);
  let across = Math.min(groups, Math.floor(WIDEST_BAND / granule));
  while (groups % across) across--;
  const bands = groups / across;
  const { slices, passes } = passesOf(problem, tile.DEPTH);
  // The kernel writes only whole tiles of f32. Any other result is reduced from sums of their own.
  const isPlain = output.settings.VEC === 4 && present([c, bias, residual]).every(({ dtype }) => dtype === 'f32');
  const isDirect = isPlain && !output.settings.ACTIVATION && slices === 1 && n % granule === 0;

  device.memory.scope(() => {
    const a = isPanel ? matrix.view([k / BLOCK, BLOCK]) : panelsOf(problem.a, tile.ROWS, tile.ROWS);
    const b = panelsOf(problem.b, tile.VECTORS * tile.LANES, granule);
    const sums = (isDirect && c) || empty(device, [slices, m, groups * granule]);
    const { shape, flops, bytes } = costOf(problem);
    for (const { first, depth } of passes) {
      const share = (slices * depth) / a.shape[0];
      const finishes = isDirect && first + depth === a.shape[0];
      launch(device, 'cpu/panel', [across, ceilDiv(m, tile.ROWS), slices * bands], {
        settings: { BLOCK, ...tile, DEPTH: depth * BLOCK },
        tensors: { a, b, sums, bias: (finishes && bias) || b, residual: (finishes && residual) || b },
        params: {
          m,
          bands,
          first_block: first,
          a_block: a.width,
          b_block: b.width,
          stride: sums.width,
          start: isDirect ? output.params.c_start : 0,
          accumulate: first > 0 || (isDirect && output.params.accumulate),
          has_bias: finishes && Boolean(bias),
          has_residual: finishes && Boolean(residual),
          zero: 0,
        },
        shape,
        flops: flops * share,
        bytes: bytes * share,
      });
    }
    if (!isDirect) reduceSplitK(sums, problem);
  });
}

export const panel: MatmulVariant = {
  name: 'panel',
  forCpu: true,
  // The kernel depends on how lavapipe compiles it, and 26.2 is the oldest that it is known to suit.
  tileFor(adapter) {
    const LANES = simdWidth(adapter);
    const [, major, minor] = /^llvmpipe: Mesa (\d+)\.(\d+)/.exec(adapter.info.description) ?? [];
    if (!LANES || !(100 * Number(major) + Number(minor) >= 2602)) return undefined;
    // The sums take three quarters of the registers, of which AVX-512 has twice as many.
    return LANES === 16
      ? { LANES, ROWS: 6, VECTORS: 4, SUBGROUPS: 2, DEPTH: 256 }
      : { LANES, ROWS: 6, VECTORS: 2, SUBGROUPS: 4, DEPTH: 128 };
  },
  tuning: tilesOf('ROWS VECTORS SUBGROUPS DEPTH', [
    [6, 2, 4, 128],
    [6, 4, 2, 128],
    [6, 2, 4, 256],
    [6, 4, 2, 256],
  ]),
  longest: LONGEST_PANEL,
  // Sums of f32 are added up in the result itself, over several dispatches.
  leavesActivation: ({ dtype, size }) => dtype === 'f32' && size > FEW_SUMS,
  launch: onPanels,
};
