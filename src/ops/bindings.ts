// Puts a launch's tensors in the order of a pipeline's bindings, and refuses those that WebGPU would.

import type { Tensor } from '../autograd/tensor';
import type { OtherResource } from '../gpu/bind-groups';
import type { Device } from '../gpu/device';
import type { Pipeline } from '../gpu/pipelines';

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
  if (written.storage !== other.storage) return;
  const overlaps = written.offset < other.offset + other.bytes && other.offset < written.offset + written.bytes;
  if (writes && !overlaps) return;
  throw new RangeError(
    `${op}: the tensor ${name} is written, so it cannot share ${writes ? 'memory' : 'a buffer'} with ${otherName}`,
  );
}

export function boundOf(
  device: Device,
  { kernel, bindings }: Pipeline,
  tensors: Record<string, Tensor | undefined>,
  others: Record<string, OtherResource>,
): (Tensor | OtherResource)[] {
  const bound = bindings.map(({ name }) => tensors[name]);
  return bindings.map(({ name, writes }, i) => {
    const value = bound[i];
    if (!value && name in others) return others[name];
    if (!value) throw new Error(`${kernel} needs the tensor ${name}`);
    assertBindable(kernel, device, name, value);
    if (value.bytes > device.largestBinding)
      throw new RangeError(
        `${kernel}: the tensor ${name} is over this adapter's ${device.largestBinding} bytes for a binding`,
      );
    for (let j = 0; writes && j < bound.length; j++) {
      const other = bound[j];
      if (other && j !== i) assertApart(kernel, name, value, bindings[j].name, other, bindings[j].writes);
    }
    if (writes) value.storage.version++;
    return value;
  });
}
