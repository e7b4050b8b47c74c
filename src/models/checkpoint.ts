// Opens a folder in Hugging Face layout, and moves weights between it and a model's parameters.

import { z } from 'zod';
import { formatShape, type Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { type Folder, formatJson, readJson, required, type Store, validate } from '../formats/files';
import { writeSafetensors } from '../formats/safetensors';
import type { StoredTensor, TensorFile } from '../formats/stored';
import { readWeights } from '../formats/weights';
import { type Parameters, type Slot, sliceOf } from '../nn/parameters';
import { sameShape } from '../ops/launch';
import { bert } from './bert';
import { gpt2 } from './gpt2';
import type { Architecture } from './model';
import { xlnet } from './xlnet';

const FAMILIES = { bert, roberta: bert, xlnet, gpt2 };
const types = Object.keys(FAMILIES) as (keyof typeof FAMILIES)[];
export const Config = z.looseObject({
  model_type: z.enum(types, `versus implements ${types.join(', ')}`),
  quantization_config: z.null('versus does not read quantized weights').optional(),
});

export interface Checkpoint {
  folder: Folder;
  config: Record<string, unknown>;
  architecture: Architecture;
  weights: TensorFile;
}

/** `where` names the configuration in messages. */
export const architectureOf = (config: unknown, where: string): Architecture =>
  validate(FAMILIES[validate(Config, config, where).model_type], config, where);

/** Reads and checks everything but the weights' values. */
export async function openCheckpoint(folder: Folder): Promise<Checkpoint> {
  const source = await required(folder, 'config.json');
  const config = await readJson(source, Config);
  const architecture = architectureOf(config, source.name);
  return { folder, config, architecture, weights: await readWeights(folder) };
}

/** One spelling for each of the ways in which published checkpoints name a weight. */
export function plainName({ prefix }: Architecture, name: string): string {
  return (name.startsWith(`${prefix}.`) ? name.slice(prefix.length + 1) : name)
    .replace(/\.gamma$/, '.weight')
    .replace(/\.beta$/, '.bias');
}

/** Uploads wait for the GPU after this many bytes, since the driver holds a second copy until then. */
const UPLOAD_BYTES = 64 << 20;

type Find = (name: string) => StoredTensor | undefined;

/** Throws unless the file has a tensor that fits each target. It allocates nothing. */
function paired(targets: Map<string, Tensor>, file: string, find: Find) {
  return [...targets].map(([name, target]) => {
    const stored = find(name);
    if (!stored) throw new InputError(`${file} has no weight ${name}, which the model needs.`);
    if (!sameShape(stored.shape, target.shape)) {
      throw new InputError(
        `${name} in ${file} is ${formatShape(stored.shape)}, but config.json makes it ${formatShape(target.shape)}.`,
      );
    }
    if (!/^B?F\d+$/.test(stored.dtype))
      throw new InputError(`${name} in ${file} is ${stored.dtype}. Weights must be F32, F16 or BF16.`);
    return { stored, target };
  });
}

/** Fills each target from the file's tensor of that name. */
export async function restore(targets: Map<string, Tensor>, file: string, find: Find): Promise<void> {
  let queued = 0;
  for (const { stored, target } of paired(targets, file, find)) {
    queued += target.write(await stored.read()).bytes;
    if (queued < UPLOAD_BYTES) continue;
    await target.device.synchronize();
    queued = 0;
  }
}

export const weightsByName = (slots: Slot[]): Map<string, Tensor> =>
  new Map(slots.map((slot) => [slot.name, sliceOf(slot)]));

function finder({ architecture, weights }: Checkpoint): Find {
  const stored = new Map([...weights.tensors].map(([name, value]) => [plainName(architecture, name), value]));
  return (name) => {
    const plain = plainName(architecture, name);
    // A head's bias is tied to its decoder's, and some files keep only that one.
    return stored.get(plain) ?? stored.get(plain.replace(/\.bias$/, '.decoder.bias'));
  };
}

/** Many encoders are published without the head that they were pretrained with. */
export function hasMaskedLm(checkpoint: Checkpoint): boolean {
  const { maskedLmWeight } = checkpoint.architecture;
  return Boolean(maskedLmWeight && finder(checkpoint)(maskedLmWeight));
}

/** Call this before anything is allocated, so that a configuration cannot ask for more memory than its weights fill. */
export function assertFits(checkpoint: Checkpoint, { slots }: Parameters): void {
  paired(weightsByName(slots.filter(({ pretrained }) => pretrained)), checkpoint.weights.name, finder(checkpoint));
}

export async function loadWeights(
  parameters: Parameters,
  checkpoint: Checkpoint,
  slots = parameters.slots,
): Promise<void> {
  await restore(weightsByName(slots), checkpoint.weights.name, finder(checkpoint));
  parameters.changed();
}

export const saveWeights = (store: Store, { slots }: Parameters): Promise<void> =>
  store.write('model.safetensors', writeSafetensors(weightsByName(slots), { format: 'pt' }));

/** Saves a folder that transformers' AutoModel loads. `extra` is added to config.json. */
export async function saveCheckpoint(
  store: Store,
  parameters: Parameters,
  base: Checkpoint,
  extra: object,
): Promise<void> {
  const { torch_dtype: _, _name_or_path: __, ...config } = base.config;
  await store.write(
    'config.json',
    formatJson({ ...config, architectures: [base.architecture.className], dtype: 'float32', ...extra }),
  );
  await saveWeights(store, parameters);
}
