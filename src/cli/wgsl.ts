import { Option } from 'commander';
import type { Device } from '../gpu/device';
import { diskStore } from '../node/disk';
import { note } from './shell';

export const wgslOption = () => new Option('--wgsl <folder>', 'write the generated WGSL of every kernel that ran');

export async function dumpWgsl(device: Device, folder: string | undefined): Promise<void> {
  if (!folder) return;
  const sources = device.pipelines.sources();
  for (const [file, code] of sources) await diskStore(folder).write(file, code);
  note(`Wrote ${sources.length} kernels to ${folder}.`);
}
