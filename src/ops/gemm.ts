// Launches a matrix product on the device's variant. No shape checks and no tape: those are in matmul.ts.

import type { Tensor } from '../autograd/tensor';
import type { KernelChoice, MatmulVariant, RegisterTile } from '../gpu/choice';
import type { Device } from '../gpu/device';
import type { Settings } from '../gpu/template';
import { ceilDiv, roundUp } from '../numbers';
import { combineInto } from './combine';
import { type Activation, geluInto } from './gelu';
import { type Launch, launch, type Params, rowsOf, type Span, spansOf, vectorFor } from './launch';

/** A matrix as it is stored. `alongK` says that k runs along its rows, as in A of A·B and in both of A·Bᵀ. */
export interface Operand {
  matrix: Tensor;
  alongK: boolean;
}

/** c (+)= activation(a·b + bias) + residual. `before` gets the activation's input. */
export interface Epilogue {
  bias?: Tensor;
  activation?: Activation;
  before?: Tensor;
  residual?: Tensor;
  accumulate?: boolean;
}

/** The part of an operand that one dispatch reads: whole stored rows, and a span of their columns. */
interface Window extends Operand {
  columns: Span;
}

/** A product that fits the adapter's bindings. `output` is what kernels/matmul/epilogue.wgsl needs. */
interface Piece {
  m: number;
  n: number;
  k: number;
  a: Window;
  b: Window;
  output: Required<Pick<Launch, 'settings' | 'tensors' | 'params'>>;
}

function windowOf({ matrix, alongK }: Operand, outer: Span, inner: Span): Window {
  const [rows, columns] = alongK ? [outer, inner] : [inner, outer];
  return { matrix: matrix.rows(rows.first, rows.count), alongK, columns };
}

/** The parameters of kernels/matmul/operands.wgsl. */
function operandParams(name: string, { matrix, columns }: Window): Params {
  return {
    [`${name}_lines`]: matrix.shape[0],
    [`${name}_stride`]: matrix.width,
    [`${name}_start`]: columns.first,
    [`${name}_columns`]: columns.count,
  };
}

function pack(role: string, window: Window, PANEL: number, steps: number) {
  const { matrix, alongK, columns } = window;
  const { device } = matrix;
  const rows = alongK ? matrix.shape[0] : columns.count;
  const panels = device.scratchTexture(role, 64 * PANEL, ceilDiv(ceilDiv(rows, PANEL) * steps, 64));
  launch(device, 'matmul/pack', alongK ? ceilDiv(rows, device.kernels.lanes) : steps, {
    settings: { THREADS: device.kernels.lanes, PANEL, ALONG_K: alongK, A_VEC: vectorFor(matrix.width) },
    tensors: { a: matrix },
    textures: { panels },
    params: { ...operandParams('a', window), steps },
    bytes: matrix.bytes + 16 * rows * steps,
  });
  return panels;
}

function onRegisters(device: Device, tile: RegisterTile, { m, n, k, a, b, output }: Piece): void {
  const [tileM, tileN] = [tile.A_VECTORS * tile.LANES, tile.B_VECTORS * tile.LANES];
  const steps = roundUp(ceilDiv(k, 4), tile.QUADS);
  launch(device, 'matmul/register', ceilDiv(m, tileM) * ceilDiv(n, tileN), {
    settings: { ...tile, ...output.settings },
    tensors: output.tensors,
    textures: { a_panels: pack('a', a, tileM, steps), b_panels: pack('b', b, tileN, steps) },
    params: { ...output.params, k, k_slice: k, steps },
    ...costOf(m, n, k, a, b),
  });
}

function costOf(m: number, n: number, k: number, a: Window, b: Window) {
  return { shape: [m, n, k], flops: 2 * m * n * k, bytes: a.matrix.bytes + b.matrix.bytes + 4 * m * n };
}

function workgroupTile({ tiles: { tiled, tensor } }: KernelChoice, variant: MatmulVariant) {
  if (variant !== 'tensor' || !tensor) return { settings: tiled, m: tiled.TILE_M, n: tiled.TILE_N, k: tiled.TILE_K };
  return {
    settings: tensor,
    m: tensor.SUBGROUPS_M * tensor.FRAGMENTS_M * tensor.FRAGMENT_M,
    n: tensor.SUBGROUPS_N * tensor.FRAGMENTS_N * tensor.FRAGMENT_N,
    k: tensor.FRAGMENTS_K * tensor.FRAGMENT_K,
  };
}

const NO_EPILOGUE = { bias: undefined, residual: undefined, before: undefined };
/** A shorter slice of K spends more on its partial sums than it gains. */
const SHORTEST_SLICE = 256;

function onWorkgroups(device: Device, variant: MatmulVariant, { m, n, k, a, b, output }: Piece): void {
  const tile = workgroupTile(device.kernels, variant);
  const tiles = ceilDiv(m, tile.m) * ceilDiv(n, tile.n);
  const wanted = Math.min(device.kernels.busyGroups / tiles, k / SHORTEST_SLICE, device.bindingLimit / (4 * m * n));
  const sliceLength = roundUp(ceilDiv(k, Math.max(1, Math.floor(wanted))), tile.k);
  const slices = ceilDiv(k, sliceLength);
  const operands: Settings = {
    A_ALONG_K: a.alongK,
    B_ALONG_K: b.alongK,
    A_VEC: vectorFor(a.matrix.width),
    B_VEC: vectorFor(b.matrix.width),
  };
  const multiply = (target: Piece['output']) =>
    launch(device, `matmul/${variant}`, tiles * slices, {
      settings: { ...tile.settings, ...operands, ...target.settings },
      tensors: { a: a.matrix, b: b.matrix, ...target.tensors },
      params: { ...target.params, ...operandParams('a', a), ...operandParams('b', b), k, k_slice: sliceLength },
      ...costOf(m, n, k, a, b),
    });
  if (slices === 1) {
    multiply(output);
    return;
  }
  device.memory.scope(() => {
    const partial = a.matrix.like([slices, m, n], 'f32');
    multiply({
      settings: { ...output.settings, ACTIVATION: undefined },
      tensors: { ...NO_EPILOGUE, c: partial },
      params: { m, n, c_stride: n, c_start: 0, accumulate: false },
    });
    const { threads } = device.kernels;
    launch(device, 'matmul/join', ceilDiv((m * n) / Number(output.settings.VEC), threads), {
      settings: { THREADS: threads, ...output.settings },
      tensors: { partial, ...output.tensors },
      params: { ...output.params, slices },
      flops: partial.size,
    });
  });
}

export function variantFor({ kernels }: Device, ...operands: Tensor[]): MatmulVariant {
  return kernels.matmul === 'tensor' && operands.every(({ dtype }) => dtype === 'f32') ? 'tiled' : kernels.matmul;
}

export function gemm(c: Tensor, a: Operand, b: Operand, epilogue: Epilogue = {}): Tensor {
  const { device } = c;
  const { bias, activation, before, residual } = epilogue;
  const variant = variantFor(device, a.matrix, b.matrix);
  const { register } = device.kernels.tiles;
  // Each tensor can only be cut along the axis that its stored rows follow.
  const stored = (alongK: boolean, ...operands: Operand[]) =>
    operands.filter((x) => x.alongK === alongK).map((x) => x.matrix);
  const kSpans = spansOf(device, a.matrix.shape[a.alongK ? 1 : 0], stored(false, a, b));
  if (kSpans.length > 1 && activation) {
    // No dispatch sees a whole sum, so the activation has to follow on its own.
    const sums = gemm(before ?? c.like(), a, b, { bias });
    return combineInto(c, geluInto(c.like(), sums, activation), { other: residual }, epilogue.accumulate);
  }

  for (const rows of spansOf(device, c.shape[0], [c, before, residual, ...stored(true, a)])) {
    for (const columns of spansOf(device, c.width, stored(true, b))) {
      for (const inner of kSpans) {
        const [m, n, k] = [rows.count, columns.count, inner.count];
        const tensors = inner.first
          ? { ...NO_EPILOGUE, ...rowsOf({ c }, rows) }
          : { bias, ...rowsOf({ residual, before, c }, rows) };
        const accumulate = Boolean(epilogue.accumulate) || inner.first > 0;
        const output = {
          settings: { VEC: vectorFor(c.width), ACTIVATION: activation },
          tensors,
          params: { m, n, c_stride: c.width, c_start: columns.first, accumulate },
        };
        const piece = { m, n, k, a: windowOf(a, rows, inner), b: windowOf(b, columns, inner), output };
        if (variant === 'register' && register) onRegisters(device, register, piece);
        else onWorkgroups(device, variant, piece);
      }
    }
  }
  return c;
}
