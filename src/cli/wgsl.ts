import { Option } from 'commander';
import type { Device } from '../gpu/device';
import { saveSource } from '../node/sources';
import { note } from './shell';

export const wgslOption = () => new Option('--wgsl <folder>', 'write the generated WGSL of every kernel that ran');

export function dumpWgsl({ pipelines }: Device, folder: string | undefined): void {
  if (!folder) return;
  for (const pipeline of pipelines.compiled) saveSource(folder, pipeline);
  note(`Wrote the kernels of ${pipelines.size} pipelines to ${folder}.`);
}
