import { BOOLEAN, checkOptions, FUNCTION, TEXT } from '../arguments';
import { isCpu } from '../gpu/adapter';
import { garbage } from '../gpu/bind-groups';
import { matrixVariant } from '../gpu/choice';
import { Device } from '../gpu/device';
import { emulatedNamed } from '../gpu/emulate/emulate';
import { bringForward, findAdapters, pickAdapter } from './adapters';
import { requestAdapter, togglesFor } from './dawn';
import { tuningOf } from './findings';
import { collectGarbage } from './garbage';
import type { Note } from './note';
import { saveSource } from './sources';
import { tryTensorCores } from './trial';
import { waitFor } from './wait';

export interface DeviceOptions {
  /** `cpu`, a number from `versus devices`, or part of a name. By default `VERSUS_DEVICE`, or else the fastest adapter. */
  device?: string;
  /** `nvidia`, `amd`, `apple`, `intel` or `minimum`: runs that GPU's kernels on a CPU driver. By default `VERSUS_EMULATE`. */
  emulate?: string;
  /** Turns Dawn's experimental features on without trying them first. */
  experimental?: boolean;
  /** Whether to use what `versus tune` found for the adapter, if it has been run. */
  tuned?: boolean;
  /** Hears about installing a driver, and about kernels that were dropped. */
  onNote?: Note;
}

/** Opens an adapter with the best kernels that are known to work on it. */
export async function openDevice(options: DeviceOptions = {}): Promise<Device> {
  checkOptions('openDevice', options, {
    device: TEXT,
    emulate: TEXT,
    experimental: BOOLEAN,
    tuned: BOOLEAN,
    onNote: FUNCTION,
  });
  garbage.collect = collectGarbage;
  const { device = process.env.VERSUS_DEVICE, emulate: gpu = process.env.VERSUS_EMULATE } = options;
  const { experimental = false, tuned = true, onNote = () => {} } = options;
  const emulate = gpu ? emulatedNamed(gpu) : undefined;
  const wanted = device?.toLowerCase() || (emulate && 'cpu');
  const names = await findAdapters(wanted === 'cpu', onNote);
  const name = pickAdapter(names, wanted);
  await bringForward(name, names);
  const adapter = await requestAdapter(name, experimental);
  const cpu = isCpu(adapter);
  const verdict = cpu || emulate ? undefined : await tryTensorCores(name, adapter.info.description, onNote);
  const host = {
    name,
    emulate,
    wait: waitFor({ cpu: cpu && !emulate }),
    toggles: togglesFor(experimental || Boolean(verdict?.sound)),
  };
  const opened = await Device.request(verdict?.sound ? await requestAdapter(name, true) : adapter, host);
  // An emulated GPU cannot be timed, so its trial counts as won.
  const faster = emulate || (verdict && verdict.speedup > 1);
  if (faster) opened.kernels.matmul = matrixVariant(opened.kernels) ?? opened.kernels.matmul;
  if (tuned) opened.kernels = (await tuningOf(opened).read()) ?? opened.kernels;
  const { VERSUS_WGSL_DIR: folder } = process.env;
  if (folder) opened.pipelines.onCompile = (pipeline) => saveSource(folder, pipeline);
  return opened;
}
