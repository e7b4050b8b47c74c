// Runs kernels on tensors, so that no op knows the adapter's limits. Each tensor's name is also a setting of the
// kernel's template: its storage type, or undefined if it is absent.
//
// V8 is slow to add to an object literal that starts with a spread, so none on a dispatch's path does.

import { bytesOf, formatShape, type Shape, type Tensor } from '../autograd/tensor';
import { RunError } from '../errors';
import type { OtherResource } from '../gpu/bind-groups';
import type { Device } from '../gpu/device';
import type { Params } from '../gpu/params';
import type { Section, Work } from '../gpu/profiler';
import type { Groups } from '../gpu/stream';
import type { Settings } from '../gpu/template';
import { ceilDiv, product, sum } from '../numbers';
import { boundOf } from './bindings';

export type Tensors = Record<string, Tensor | undefined>;

export interface Launch {
  /** Of a list, the later ones win. */
  settings?: Settings | Settings[];
  /** Bound whole. */
  tensors?: Tensors;
  /** What is bound that is no buffer. */
  others?: Record<string, OtherResource>;
  params?: Params;
  /** For the profiler. By default the shape is the first tensor's, and the bytes are those of all the tensors. */
  shape?: Shape;
  flops?: number;
  bytes?: number;
}

/** A run of rows. */
export interface Span {
  first: number;
  count: number;
}

export function assertShapes(op: string, holds: boolean, rule: string, tensors: Tensors): void {
  if (holds) return;
  const shapes = Object.entries(tensors).flatMap(([name, value]) =>
    value ? `${name} ${formatShape(value.shape)}` : [],
  );
  throw new RangeError(`${op}: ${rule}, but got ${shapes.join(', ')}`);
}

export const sameShape = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((length, i) => length === b[i]);

export const present = (tensors: (Tensor | undefined)[]): Tensor[] => tensors.filter((value) => value !== undefined);

/** How many values a kernel may move at a time along rows of this width. */
export const vectorFor = (width: number): 4 | 1 => (width % 4 === 0 ? 4 : 1);

export function mapTensors(tensors: Tensors, change: (value: Tensor) => Tensor): Tensors {
  const changed: Tensors = {};
  for (const name in tensors) changed[name] = tensors[name] && change(tensors[name]);
  return changed;
}

export const rowsIn = (value: Tensor, { first, count }: Span): Tensor =>
  count === value.shape[0] ? value : value.rows(first, count);

export const rowsOf = (tensors: Tensors, span: Span): Tensors => mapTensors(tensors, (value) => rowsIn(value, span));

const NONE = {};

function workOf({ tensors = {}, ...options }: Launch, { op }: Section): Work {
  const bound = present(Object.values(tensors));
  const { shape = bound[0].shape, flops = 0, bytes = sum(bound.map((value) => value.bytes)) } = options;
  return { shape: shape.join('x'), flops, bytes, op };
}

export function launch(device: Device, kernel: string, groups: Groups, options: Launch = {}): void {
  if (!groups) return;
  const { settings = [], tensors = NONE, others = NONE, params = NONE } = options;
  const pipeline = device.pipelines.get(kernel, settings, tensors, others);
  const bound = boundOf(device, pipeline, tensors, others);
  device.dispatch(pipeline, groups, bound, params, device.profiler && workOf(options, device.profiler.section));
}

const gcd = (a: number, b: number): number => (b ? gcd(b, a % b) : a);

/** For tensors that share their first axis: the most rows that one binding holds, and the rows that one can start at. */
export function rowLimits(device: Device, tensors: Tensor[]): { most: number; multiple: number } {
  const rowBytes = tensors.map(({ shape, dtype }) => product(shape.slice(1)) * bytesOf(dtype));
  // At least 4, since a run of one matrix's rows can be a run of another's columns, read four at a time.
  const multiple = Math.max(4, ...rowBytes.map((bytes) => device.alignment / gcd(device.alignment, bytes)));
  return { most: Math.floor(device.bindingLimit / Math.max(1, ...rowBytes)), multiple };
}

export function tooLarge(device: Device, what: string): RunError {
  return new RunError(`${what} cannot be split to fit this adapter's bindings of ${device.bindingLimit} bytes.`);
}

/** Cuts `rows` into spans that fit a binding in each of these tensors. Nearly always there is one. `longest` is a power of 2. */
export function spansOf(
  device: Device,
  rows: number,
  tensors: (Tensor | undefined)[],
  longest = Number.POSITIVE_INFINITY,
): Span[] {
  if (rows <= longest && tensors.every((value) => !value || value.bytes <= device.bindingLimit))
    return [{ first: 0, count: rows }];
  const { most, multiple } = rowLimits(device, present(tensors));
  const step = Math.min(most - (most % multiple), longest);
  if (!step)
    throw tooLarge(
      device,
      present(tensors)
        .map(({ shape }) => formatShape(shape))
        .join(', '),
    );
  return Array.from({ length: ceilDiv(rows, step) }, (_, i) => ({
    first: i * step,
    count: Math.min(step, rows - i * step),
  }));
}

/** Launches a kernel over tensors that share their first axis, once per span. The kernel gets `first`, the span's first row. */
export function launchSpans(
  kernel: string,
  split: Tensors,
  settings: Settings,
  options: Launch,
  plan: (rows: number) => { groups: number; params?: Params },
  longest?: number,
): void {
  const tensors = present(Object.values(split));
  const { device, shape } = tensors[0];
  for (const span of spansOf(device, shape[0], tensors, longest)) {
    const { groups, params } = plan(span.count);
    launch(device, kernel, groups, {
      settings: ([settings] as Settings[]).concat(options.settings ?? []),
      shape: options.shape,
      bytes: options.bytes,
      tensors: Object.assign(rowsOf(split, span), options.tensors),
      params: Object.assign({ first: span.first }, options.params, params),
      flops: ((options.flops ?? 0) * span.count) / shape[0],
    });
  }
}

/** The settings of kernels/common/rowwise.wgsl. A wider row gets more invocations, which take about two vectors each. */
export function rowSettings({ kernels }: Device, width: number) {
  const { lanes, threads, subgroup } = kernels;
  const VEC = vectorFor(width);
  let THREADS = lanes;
  while (2 * THREADS <= threads && 2 * THREADS < width / VEC) THREADS *= 2;
  return { THREADS, SUBGROUP_LANES: subgroup ? lanes : 1, VEC };
}

const leaderOf = (tensors: Tensors) => Object.values(tensors).find(Boolean) as Tensor;

/** A launch may choose its own vectors. */
const vectorOf = ({ settings }: Launch) => (settings as { VEC?: number } | undefined)?.VEC;

/** A workgroup for each row of the tensors in `split`. `width` is the length that the kernel loops over. */
export function launchRows(kernel: string, width: number, split: Tensors, options: Launch = {}): void {
  const settings = rowSettings(leaderOf(split).device, width);
  const params = { width: width / (vectorOf(options) ?? settings.VEC) };
  launchSpans(kernel, split, settings, options, (groups) => ({ groups, params }));
}

/** By kernel, launchers that get the first try at `launchElements`'s work, and return whether they took it. */
export const shortcuts = new Map<string, (flat: Tensors, options: Launch) => boolean>();

/** For kernels/common/elementwise.wgsl, over the tensors in `flat`, which have one size. */
export function launchElements(kernel: string, flat: Tensors, options: Launch = {}): void {
  const { device, size, shape } = leaderOf(flat);
  if (shortcuts.get(kernel)?.(flat, options)) return;
  const { threads, items } = device.kernels;
  const VEC = vectorFor(size);
  const settings = { THREADS: threads, ITEMS: items, VEC };
  const vectors = mapTensors(flat, (value) => value.view([size / VEC, VEC]));
  launchSpans(kernel, vectors, settings, { shape, ...options }, (count) => ({
    groups: ceilDiv(count, threads * items),
    params: { count },
  }));
}

/** For kernels/common/elementwise.wgsl, over WIDTH vectors for each row of the tensors in `split`, whose own widths may differ. */
export function launchAlongRows(kernel: string, WIDTH: number, VEC: number, split: Tensors, options: Launch): void {
  const { threads, items } = leaderOf(split).device.kernels;
  launchSpans(kernel, split, { THREADS: threads, ITEMS: items, VEC, WIDTH }, options, (rows) => ({
    groups: ceilDiv(rows * WIDTH, threads * items),
    params: { count: rows * WIDTH },
  }));
}

/** For kernels/common/elementwise.wgsl, over `count` vectors of VEC values, in tensors that are bound whole. */
export function launchRange(device: Device, kernel: string, count: number, VEC: number, options: Launch): void {
  const { threads, items } = device.kernels;
  const settings = { THREADS: threads, ITEMS: items, VEC, ...options.settings };
  launch(
    device,
    kernel,
    ceilDiv(count, threads * items),
    Object.assign({}, options, { settings, params: { count, ...options.params } }),
  );
}

export const asRows = (value: Tensor): Tensor =>
  value.shape.length === 2 ? value : value.view([value.size / value.width, value.width]);
