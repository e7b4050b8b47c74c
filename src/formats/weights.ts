// Finds a checkpoint's weights, in whichever of transformers' layouts it has them.

import { z } from 'zod';
import { InputError } from '../errors';
import { type Folder, readJson, required } from './files';
import { readPytorch } from './pytorch';
import { readSafetensors } from './safetensors';
import type { TensorFile } from './stored';

const LAYOUTS = [
  { file: 'model.safetensors', read: readSafetensors },
  { file: 'pytorch_model.bin', read: readPytorch },
];

const Index = z.object({
  weight_map: z.record(z.string(), z.string().regex(/^\w[\w.-]*$/, 'A shard must be a file in the same folder')),
});

export async function readWeights(folder: Folder): Promise<TensorFile> {
  for (const { file, read } of LAYOUTS) {
    const whole = await folder.open(file);
    if (whole) return read(whole);
    const index = await folder.open(`${file}.index.json`);
    if (!index) continue;
    const { weight_map } = await readJson(index, Index);
    const tensors: TensorFile['tensors'] = new Map();
    for (const shard of new Set(Object.values(weight_map))) {
      for (const [name, stored] of (await read(await required(folder, shard))).tensors)
        if (weight_map[name] === shard) tensors.set(name, stored);
    }
    return { name: index.name, tensors, metadata: {} };
  }
  throw new InputError(`${folder.name} has no ${LAYOUTS.map(({ file }) => file).join(' or ')}, whole or in shards.`);
}
