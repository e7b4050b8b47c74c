import { isCpu } from '../gpu/choice';
import { Device } from '../gpu/device';
import { findAdapters, pickAdapter, requestAdapter, restingWait, togglesFor } from './dawn';
import { tuningOf } from './findings';
import type { Note } from './note';
import { tryTensorCores } from './trial';

export interface DeviceOptions {
  /** `cpu`, a number from `versus devices`, or part of a name. By default `VERSUS_DEVICE`, or else the fastest adapter. */
  device?: string;
  /** Turns Dawn's experimental features on without trying them first. */
  experimental?: boolean;
  /** Whether to use what `versus tune` found for the adapter, if it has been run. */
  tuned?: boolean;
  /** Hears about installing a driver, and about kernels that were dropped. */
  onNote?: Note;
}

/** Opens an adapter with the best kernels that are known to work on it. */
export async function openDevice({
  device = process.env.VERSUS_DEVICE,
  experimental = false,
  tuned = true,
  onNote = () => {},
}: DeviceOptions = {}): Promise<Device> {
  const wanted = device?.toLowerCase();
  const name = pickAdapter(await findAdapters(wanted === 'cpu', onNote), wanted);
  const adapter = await requestAdapter(name, experimental);
  const cpu = isCpu(adapter.info);
  const verdict = cpu ? undefined : await tryTensorCores(name, adapter.info.description, onNote);
  const host = {
    name,
    wait: cpu ? restingWait : undefined,
    toggles: togglesFor(experimental || Boolean(verdict?.sound)),
  };
  const opened = await Device.request(verdict?.sound ? await requestAdapter(name, true) : adapter, host);
  if (verdict && verdict.speedup > 1) opened.kernels.matmul = 'tensor';
  if (tuned) opened.kernels = (await tuningOf(opened).read()) ?? opened.kernels;
  return opened;
}
