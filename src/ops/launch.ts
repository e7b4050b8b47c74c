// Runs kernels on tensors, so that no op knows the adapter's limits. Each tensor's name is also a setting of the
// kernel's template: its storage type, or undefined if it is absent.
//
// Node 20 takes microseconds to add to an object literal that starts with a spread, so none on a dispatch's path does.

import { COUNT, check, checkOptions, NUMBER, OBJECT, optional, TEXT } from '../arguments';
import { bytesOf, formatShape, SHAPE, type Shape, TENSOR, type Tensor } from '../autograd/tensor';
import { RunError } from '../errors';
import { DEVICE, type Device } from '../gpu/device';
import type { Pipeline } from '../gpu/pipelines';
import { GROUPS, type Groups, type OtherResource, type Params, type Resource } from '../gpu/stream';
import type { Settings } from '../gpu/template';
import { ceilDiv, product, roundUp, sum } from '../numbers';

export type Tensors = Record<string, Tensor | undefined>;

export interface Launch {
  settings?: Settings;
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

const LAUNCH = {
  settings: OBJECT,
  tensors: OBJECT,
  others: OBJECT,
  params: OBJECT,
  shape: SHAPE,
  flops: NUMBER,
  bytes: NUMBER,
};
const TENSOR_IF_ANY = optional(TENSOR);

function checkLaunch(kernel: string, tensors: Tensors, options: Launch): void {
  check('launch', 'the kernel', kernel, TEXT);
  checkOptions(kernel, options, LAUNCH);
  check(kernel, 'the tensors', tensors, OBJECT);
  for (const name in tensors) check(kernel, name, tensors[name], TENSOR_IF_ANY);
}

/** Returns the first of the tensors that a launch cuts into spans. All must agree with it in `lengthOf`. */
function leaderOf(kernel: string, split: Tensors, options: Launch, what: string, lengthOf: (value: Tensor) => number) {
  checkLaunch(kernel, split, options);
  const tensors = present(Object.values(split));
  const agree = tensors.length > 0 && tensors.every((value) => lengthOf(value) === lengthOf(tensors[0]));
  assertShapes(kernel, agree, `the tensors must have the same ${what}`, split);
  return tensors[0];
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

export const rowsOf = (tensors: Tensors, { first, count }: Span): Tensors =>
  mapTensors(tensors, (value) => (count === value.shape[0] ? value : value.rows(first, count)));

function resourceOf({ device, block, offset, bytes }: Tensor): Resource {
  const buffer = block.allocation;
  // Binding a buffer's slack too gives every token count that fits it the same bind group.
  const size = offset + bytes === block.bytes ? Math.min(buffer.bytes - offset, device.bindingLimit) : 0;
  return { buffer, offset, size: Math.max(size, roundUp(bytes, 4)) };
}

/** WebGPU would refuse these later, with no tensor's name, and every read after that would fail. */
export function assertBindable(op: string, device: Device, name: string, value: Tensor): void {
  if (value.device !== device) throw new RangeError(`${op}: the tensor ${name} is on another device`);
  if (value.offset % device.alignment)
    throw new RangeError(
      `${op}: the tensor ${name} starts at byte ${value.offset} of its buffer, and this adapter binds only multiples of ${device.alignment}`,
    );
}

/** Within a dispatch, WebGPU lets a buffer be read or written but not both, even in different places. */
export function assertApart(
  op: string,
  name: string,
  written: Tensor,
  otherName: string,
  other: Tensor,
  writes: boolean,
): void {
  if (written.block !== other.block) return;
  const overlaps = written.offset < other.offset + other.bytes && other.offset < written.offset + written.bytes;
  if (writes && !overlaps) return;
  throw new RangeError(
    `${op}: the tensor ${name} is written, so it cannot share ${writes ? 'memory' : 'a buffer'} with ${otherName}`,
  );
}

function assertBindings(device: Device, { kernel, bindings }: Pipeline, tensors: Tensors): void {
  for (const binding of bindings) {
    const value = tensors[binding.name];
    if (!value) continue;
    assertBindable(kernel, device, binding.name, value);
    if (value.bytes > device.largestBinding)
      throw new RangeError(
        `${kernel}: the tensor ${binding.name} is over this adapter's ${device.largestBinding} bytes for a binding`,
      );
    if (!binding.writes) continue;
    for (const { name, writes } of bindings) {
      const other = name !== binding.name && tensors[name];
      if (other) assertApart(kernel, binding.name, value, name, other, writes);
    }
  }
}

export function launch(device: Device, kernel: string, groups: Groups, options: Launch = {}): void {
  check('launch', 'the device', device, DEVICE);
  check('launch', 'the grid', groups, GROUPS);
  const { settings = {}, tensors = {}, others = {}, params = {} } = options;
  checkLaunch(kernel, tensors, options);
  if (!groups) return;
  const resource = (name: string): Resource => {
    const value = tensors[name];
    if (value) return resourceOf(value);
    if (name in others) return others[name];
    throw new Error(`${kernel} needs the tensor ${name}`);
  };
  const pipeline = device.pipelines.get(kernel, settings, tensors, others);
  assertBindings(device, pipeline, tensors);
  device.dispatch(pipeline, groups, resource, params, () => {
    const bound = present(Object.values(tensors));
    const { shape = bound[0].shape, flops = 0, bytes = sum(bound.map((value) => value.bytes)) } = options;
    return { shape: shape.join('x'), flops, bytes };
  });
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
  plan: (rows: number) => { groups: number; params: Params },
  longest?: number,
): void {
  const tensors = present(Object.values(split));
  const [{ device, shape }] = tensors;
  for (const span of spansOf(device, shape[0], tensors, longest)) {
    const { groups, params } = plan(span.count);
    launch(device, kernel, groups, {
      settings,
      shape: options.shape,
      bytes: options.bytes,
      tensors: Object.assign(rowsOf(split, span), options.tensors),
      params: { first: span.first, ...options.params, ...params },
      flops: ((options.flops ?? 0) * span.count) / shape[0],
    });
  }
}

/** The settings of kernels/common/rowwise.wgsl. */
export function rowSettings({ kernels }: Device, width: number): Settings {
  return { THREADS: kernels.lanes, SUBGROUP: kernels.subgroup, VEC: vectorFor(width) };
}

/** A workgroup for each row of the tensors in `split`. `width` is the length that the kernel loops over. */
export function launchRows(kernel: string, width: number, split: Tensors, options: Launch = {}): void {
  check('launchRows', 'the width', width, COUNT);
  const { device } = leaderOf(kernel, split, options, 'number of rows', ({ shape }) => shape[0]);
  const settings = Object.assign(rowSettings(device, width), options.settings);
  launchSpans(kernel, split, settings, options, (groups) => ({
    groups,
    params: { width: width / Number(settings.VEC) },
  }));
}

/** By kernel, launchers that get the first try at `launchElements`'s work, and return whether they took it. */
export const shortcuts = new Map<string, (flat: Tensors, options: Launch) => boolean>();

/** For kernels/common/elementwise.wgsl, over the tensors in `flat`, which have one size. */
export function launchElements(kernel: string, flat: Tensors, options: Launch = {}): void {
  const { device, size, shape } = leaderOf(kernel, flat, options, 'size', ({ size }) => size);
  if (shortcuts.get(kernel)?.(flat, options)) return;
  const { threads, items } = device.kernels;
  const VEC = vectorFor(size);
  const settings = { THREADS: threads, ITEMS: items, VEC, ...options.settings };
  const vectors = mapTensors(flat, (value) => value.view([size / VEC, VEC]));
  launchSpans(kernel, vectors, settings, { shape, ...options }, (count) => ({
    groups: ceilDiv(count, threads * items),
    params: { count },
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
