import { isCpu } from '../gpu/choice';
import { Device } from '../gpu/device';
import { findAdapters, type Note, pickAdapter, requestAdapter, restingWait } from './dawn';
import { tryTensorCores } from './trial';

export interface DeviceOptions {
  /** `cpu`, a number from `versus devices`, or part of a name. By default `VERSUS_DEVICE`, or else the fastest adapter. */
  device?: string;
  /** Turns Dawn's experimental features on without trying them first. */
  experimental?: boolean;
  /** Hears about installing a driver, and about kernels that were dropped. */
  onNote?: Note;
}

/** Opens an adapter with the best kernels that are known to work on it. */
export async function openDevice({
  device = process.env.VERSUS_DEVICE,
  experimental = false,
  onNote = () => {},
}: DeviceOptions = {}): Promise<Device> {
  const wanted = device?.toLowerCase();
  const name = pickAdapter(await findAdapters(wanted === 'cpu', onNote), wanted);
  const adapter = await requestAdapter(name, experimental);
  if (isCpu(adapter.info)) return Device.request(adapter, { name, wait: restingWait });

  const { sound, speedup } = await tryTensorCores(name, adapter.info.description, onNote);
  const opened = await Device.request(sound ? await requestAdapter(name, true) : adapter, { name });
  if (speedup > 1) opened.kernels.matmul = 'tensor';
  return opened;
}
