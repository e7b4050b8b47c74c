// Copies a LoRA run's adapter to a folder, in f16.
//
//   npm run build && node bench/ship.mjs RUN FOLDER

import { copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { writeSafetensors } from '#internals';
import { diskStore, openFile, readSafetensors } from '#library';

const [run, folder] = new Command('node bench/ship.mjs').argument('<run>').argument('<folder>').parse().args;
const { tensors, metadata } = await readSafetensors(await openFile(join(run, 'adapter_model.safetensors')));
await diskStore(folder).write('adapter_model.safetensors', writeSafetensors(tensors, metadata, 'F16'));
// A task's own head stays as it is, since the adapter holds its digest.
for (const file of ['adapter_config.json', 'classifier_config.json', 'head.safetensors'])
  if (existsSync(join(run, file))) copyFileSync(join(run, file), join(folder, file));
