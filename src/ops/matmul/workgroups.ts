// Launches the matmul variants for GPUs. A matmul with too few output tiles to fill one takes smaller tiles, and then splits K.

import type { MatmulChoice } from '../../gpu/choice';
import type { Settings } from '../../gpu/template';
import { ceilDiv, roundUp } from '../../numbers';
import { launch } from '../launch';
import { costOf, layoutOf, type Problem, reduceSplitK, runLength, type Window } from './problem';

/** Up to this many rows, a matmul's time goes to reading B. */
const THIN_ROWS = 8;
/** A slice of K with fewer panels than this spends more on its partial sums than it gains. */
const FEWEST_PANELS = 8;
const MAX_PARTIAL_BYTES = 2 ** 27;
/** The chunks of each row that a workgroup adds up for a bias's gradient. */
const BIAS_CHUNKS = 4;

/** Up to this K, as LoRA's is, a deep panel would be mostly padding. */
export const SHORT_K = 128;

/** A kernel, and the part of a matmul that one of its workgroups takes at a time. */
export interface Tiling {
  kernel: string;
  /** CHUNK is the most values that it loads at once: 4 or 8. */
  settings: Settings & Record<'TILE_M' | 'TILE_N' | 'TILE_K' | 'THREADS' | 'CHUNK', number>;
}

function thin(rows: number): Tiling {
  const [TILE_M, TILE_N, TILE_K] = [rows === 1 ? 1 : 4, 16, 256];
  return { kernel: 'matmul/thin', settings: { CHUNK: 4, TILE_M, TILE_N, TILE_K, THREADS: (TILE_N * TILE_K) / 16 } };
}

/** The last, partial wave of a large tile idles much of the GPU for long, so it must be a smaller share of the work. */
const wavesFor = ({ settings }: Tiling) => (settings.TILE_M * settings.TILE_N >= 128 * 128 ? 1.5 : 1);

/** How many values one load can take, which is at most 16 bytes. */
function vectorOf({ matrix, columns }: Window, chunk: number): number {
  const alignment = matrix.width | columns.first | columns.count;
  if (chunk === 8 && matrix.dtype === 'f16' && alignment % 8 === 0) return 8;
  return alignment % 4 === 0 ? 4 : 1;
}

/** `tilings` go from large to small. */
export function onWorkgroups(problem: Problem, tilings: Tiling[], choice: MatmulChoice): void {
  const { m, n, k, a, b, output, dbias } = problem;
  const { device } = a.matrix;
  const tilesOf = ({ settings }: Tiling) => ceilDiv(m, settings.TILE_M) * ceilDiv(n, settings.TILE_N);
  const tiling =
    m <= THIN_ROWS && a.kMajor && !dbias
      ? thin(m)
      : (tilings.find((one) => tilesOf(one) >= choice.busyGroups * wavesFor(one)) ?? tilings[tilings.length - 1]);
  const { kernel, settings } = tiling;
  const { CHUNK: chunk } = settings;
  const tiles = tilesOf(tiling);
  const filling = Math.min(ceilDiv(choice.busyGroups, tiles), k / (FEWEST_PANELS * settings.TILE_K));
  const useful = Math.max(filling, k / runLength(k));
  const wanted = Math.min(useful, Math.min(device.bindingLimit, MAX_PARTIAL_BYTES) / (4 * m * n));
  const sliceLength = roundUp(ceilDiv(k, Math.max(1, Math.floor(wanted))), settings.TILE_K);
  const slices = ceilDiv(k, sliceLength);
  const biasGroups = dbias ? ceilDiv(dbias.grad.size, BIAS_CHUNKS * chunk) : 0;
  const operands = {
    A_K_MAJOR: a.kMajor,
    B_K_MAJOR: b.kMajor,
    A_VEC: vectorOf(a, chunk),
    B_VEC: vectorOf(b, chunk),
    SUMMED: Number(dbias?.operand === 'b'),
    BIAS_CHUNKS,
  };
  const { shape, flops, bytes } = costOf(problem);
  // Spelled out, since spreading objects would take longer than the rest of the dispatch.
  const multiply = ({ settings: epilogue, tensors, params }: Problem['output']) => {
    const { bias, residual, preactivation, slope_at, c } = tensors;
    const { c_stride, c_start, accumulate } = params;
    launch(device, kernel, biasGroups + tiles * slices, {
      settings: [settings, operands, epilogue],
      tensors: { a: a.matrix, b: b.matrix, dbias: dbias?.grad, bias, residual, preactivation, slope_at, c },
      params: {
        m,
        n,
        k,
        c_stride,
        c_start,
        accumulate,
        k_slice: sliceLength,
        a_window: layoutOf(a),
        b_window: layoutOf(b),
        bias_groups: biasGroups,
        accumulate_dbias: Boolean(dbias?.accumulate),
      },
      shape,
      flops,
      bytes,
    });
  };
  if (slices === 1) {
    multiply(output);
    return;
  }
  device.memory.scope(() => {
    const partial = a.matrix.like([slices, m, n], 'f32');
    multiply({
      settings: { VEC: output.settings.VEC, ACTIVATION: undefined },
      tensors: { c: partial },
      params: { m, n, c_stride: n, c_start: 0, accumulate: false },
    });
    reduceSplitK(partial, problem);
  });
}
