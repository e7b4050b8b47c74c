// The launchers of launch.ts for users' own ops. Ours skip these checks, which would slow every dispatch.

import { COUNT, check, checkOptions, NUMBER, OBJECT, optional, TEXT } from '../arguments';
import { SHAPE, TENSOR, type Tensor } from '../autograd/tensor';
import { DEVICE, type Device } from '../gpu/device';
import { GROUPS, type Groups } from '../gpu/stream';
import type { Settings } from '../gpu/template';
import * as unchecked from './launch';
import { assertShapes, present, type Tensors } from './launch';

type Launch = Omit<unchecked.Launch, 'settings'> & { settings?: Settings };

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

/** The tensors that a launch cuts into spans must agree in `lengthOf`. */
function checkSplit(
  kernel: string,
  split: Tensors,
  options: Launch,
  what: string,
  lengthOf: (value: Tensor) => number,
) {
  checkLaunch(kernel, split, options);
  const tensors = present(Object.values(split));
  const agree = tensors.length > 0 && tensors.every((value) => lengthOf(value) === lengthOf(tensors[0]));
  assertShapes(kernel, agree, `the tensors must have the same ${what}`, split);
}

export function launch(device: Device, kernel: string, groups: Groups, options: Launch = {}): void {
  check('launch', 'the device', device, DEVICE);
  check('launch', 'the grid', groups, GROUPS);
  checkLaunch(kernel, options?.tensors ?? {}, options);
  unchecked.launch(device, kernel, groups, options);
}

/** A workgroup for each row of the tensors in `split`. `width` is the length that the kernel loops over. */
export function launchRows(kernel: string, width: number, split: Tensors, options: Launch = {}): void {
  check('launchRows', 'the width', width, COUNT);
  checkSplit(kernel, split, options, 'number of rows', ({ shape }) => shape[0]);
  unchecked.launchRows(kernel, width, split, options);
}

/** For kernels/common/elementwise.wgsl, over the tensors in `flat`, which have one size. */
export function launchElements(kernel: string, flat: Tensors, options: Launch = {}): void {
  checkSplit(kernel, flat, options, 'size', ({ size }) => size);
  unchecked.launchElements(kernel, flat, options);
}
