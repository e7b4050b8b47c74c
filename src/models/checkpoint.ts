// Opens a folder in Hugging Face layout, and moves weights between it and a model's parameters.

import { z } from 'zod';
import { check, having } from '../arguments';
import { formatShape, type Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { checksum } from '../formats/digest';
import { Fields, FOLDER, type Folder, parseJson, readJson, required, validate } from '../formats/files';
import type { StoredTensor, TensorFile, Values } from '../formats/stored';
import { readWeights } from '../formats/weights';
import { PARAMETERS, type Parameters, type Slot, sliceOf } from '../nn/parameters';
import { sameShape } from '../ops/launch';
import { bert } from './bert';
import { unset } from './config';
import { distilbert } from './distilbert';
import { gpt2 } from './gpt2';
import { classifierConfig, labelsOf, unnamedLabels } from './labels';
import { llama } from './llama';
import { type Architecture, byPlainName, plainName } from './model';
import { ADAPTER_CONFIG, type Adapter, applyAdapter, type Delta, merge, openAdapter, PEFT_PREFIX } from './peft';
import { xlnet } from './xlnet';

const FAMILIES = { bert, roberta: bert, 'xlm-roberta': bert, distilbert, xlnet, gpt2, llama };
const types = Object.keys(FAMILIES) as (keyof typeof FAMILIES)[];
export const Config = z.looseObject({
  model_type: z.enum(types, `versus implements ${types.join(', ')}`),
  quantization_config: z.null('versus does not read quantized weights').optional(),
  // These point to other code, weights or settings than the usual files'.
  auto_map: unset,
  transformers_weights: unset,
  configuration_files: unset,
  per_layer_config: unset,
});

export interface Checkpoint {
  /** As the user named it. */
  folder: Folder;
  /** Where config.json is. That is another folder if this one holds only an adapter. */
  base: Folder;
  /** Where the tokenizer is. */
  tokenizerFolder: Folder;
  config: Record<string, unknown>;
  architecture: Architecture;
  /** Any that the adapter replaces come last. */
  weights: TensorFile;
  /** Its deltas are merged into the weights as those load. */
  adapter?: Adapter & { deltas: Map<string, Delta> };
}

export const OPENED_CHECKPOINT = having('a checkpoint, as from openCheckpoint', 'architecture', 'weights');

/** `where` names the configuration in messages. */
export const architectureOf = (config: unknown, where: string): Architecture =>
  validate(FAMILIES[validate(Config, config, where).model_type], config, where);

async function baseOf({ folder, config, weights }: Adapter): Promise<Folder> {
  const { base_model_name_or_path: path, revision } = config;
  if (!path || !folder.openModel)
    throw new InputError(
      `${folder.name} holds an adapter, whose base model ${path ? 'can be found only through modelFolder' : `${ADAPTER_CONFIG} does not name`}.`,
    );
  const latest = folder.openModel(path);
  const pinned = (revision && latest.at?.(revision)) || latest;
  // A mirror or a cache may have only another commit. That will do if the adapter can recognise its weights.
  const isThere = () => pinned.open('config.json').then(Boolean, () => false);
  const base = !weights.metadata.digest || (await isThere()) ? pinned : latest;
  await required(base, 'config.json');
  if (await base.open(ADAPTER_CONFIG))
    throw new InputError(
      `The base model of ${folder.name}, ${base.name}, has an ${ADAPTER_CONFIG} of its own. versus does not stack adapters.`,
    );
  return base;
}

/** transformers unties a stored head that differs from the embeddings, whatever the configuration says. */
async function hasOwnHead(architecture: Architecture, weights: TensorFile): Promise<boolean> {
  const tensors = byPlainName(architecture, weights);
  const [head, embeddings] = (architecture.tied ?? []).map((name) => tensors.get(name));
  return Boolean(head && embeddings && checksum(await head.read()) !== checksum(await embeddings.read()));
}

/** An adapter may make a classifier of its base. PEFT does not store the labels' names. */
function configFrom({ config, weights }: Adapter, architecture: Architecture): object {
  if (weights.metadata.config) return parseJson(weights.metadata.config, Fields, weights.name);
  const output = weights.tensors.get(`${PEFT_PREFIX}${architecture.classifier.output}.weight`);
  return config.task_type === 'SEQ_CLS' && output ? classifierConfig(architecture, unnamedLabels(output.shape[0])) : {};
}

/** Reads and checks everything but the weights' values. As in transformers, an adapter in the folder is applied. */
export async function openCheckpoint(folder: Folder): Promise<Checkpoint> {
  check('openCheckpoint', 'the folder', folder, FOLDER);
  const own = await folder.open('config.json');
  const adapter = await openAdapter(folder);
  // An adapter on the hub always names its base. One on a disk may lie beside it.
  const base = adapter && (!own || folder.at) ? await baseOf(adapter) : folder;
  const source = await required(base, 'config.json');
  const config = await readJson(source, Config);
  let architecture = architectureOf(config, source.name);
  const weights = await readWeights(base);
  const applied = adapter && { ...adapter, deltas: applyAdapter(adapter, architecture, weights) };
  if (await hasOwnHead(architecture, weights))
    architecture = architectureOf({ ...config, tie_word_embeddings: false }, source.name);
  const tokenizerFolder = base === folder || (await folder.open('tokenizer_config.json')) ? folder : base;
  // A base that is a classifier already names its labels itself.
  if (adapter && (adapter.weights.metadata.config || !labelsOf(config)))
    Object.assign(config, configFrom(adapter, architecture));
  return { folder, base, tokenizerFolder, config, architecture, weights, adapter: applied };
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
    return { name, stored, target };
  });
}

/** Fills each target from the file's tensor of that name. */
export async function restore(
  targets: Map<string, Tensor>,
  file: string,
  find: Find,
  observe?: (name: string, values: Values) => void,
): Promise<void> {
  let queued = 0;
  for (const { name, stored, target } of paired(targets, file, find)) {
    const values = await stored.read();
    observe?.(name, values);
    queued += target.write(values).bytes;
    if (queued < UPLOAD_BYTES) continue;
    await target.device.synchronize();
    queued = 0;
  }
}

export const weightsByName = (slots: Slot[]): Map<string, Tensor> =>
  new Map(slots.map((slot) => [slot.name, sliceOf(slot)]));

export function finder({ architecture, weights }: Checkpoint): Find {
  const tensors = byPlainName(architecture, weights);
  return (name) => {
    const plain = plainName(architecture, name);
    // A head's bias is tied to its decoder's, which transformers prefers.
    return tensors.get(plain.replace(/\.bias$/, '.decoder.bias')) ?? tensors.get(plain);
  };
}

/** Many models are published without the head that they were pretrained with. */
export function hasLanguageHead(checkpoint: Checkpoint): boolean {
  const { headWeight } = checkpoint.architecture;
  return Boolean(headWeight && finder(checkpoint)(headWeight));
}

/** Call this before anything is allocated, so that a configuration cannot ask for more memory than its weights fill. */
export function assertFits(checkpoint: Checkpoint, { slots }: Parameters): void {
  paired(weightsByName(slots.filter(({ pretrained }) => pretrained)), checkpoint.weights.name, finder(checkpoint));
}

/** Under LoRA, each slot also gets the checksum of its stored values. */
export async function loadWeights(parameters: Parameters, checkpoint: Checkpoint, chosen?: Slot[]): Promise<void> {
  check('loadWeights', 'the first argument', parameters, PARAMETERS);
  check('loadWeights', 'the checkpoint', checkpoint, OPENED_CHECKPOINT);
  const { architecture, weights, adapter } = checkpoint;
  const slots = chosen ?? parameters.slots;
  const checksums = new Map<string, string>();
  const note = (name: string, values: Values) => checksums.set(name, checksum(values));
  await restore(weightsByName(slots), weights.name, finder(checkpoint), parameters.lora || adapter ? note : undefined);
  for (const slot of slots) {
    Object.assign(slot, { source: 'checkpoint', checksum: checksums.get(slot.name) });
    const delta = adapter?.deltas.get(plainName(architecture, slot.name));
    if (delta) await merge(sliceOf(slot), delta);
  }
  parameters.changed();
}
