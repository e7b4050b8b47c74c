// A LoRA run's weights, in PEFT's format. The task's own weights have a file beside them, since PEFT would warn of those.

import { z } from 'zod';
import { InputError } from '../errors';
import { type Folder, formatJson, readJson, required, type Store, sha256 } from '../formats/files';
import { readSafetensors, writeSafetensors } from '../formats/safetensors';
import { isAdapter, type Lora, type Parameters, type Slot, sliceOf } from '../nn/parameters';
import { type Checkpoint, plainName, restore, weightsByName } from './checkpoint';

export const ADAPTER_CONFIG = 'adapter_config.json';
const ADAPTER_WEIGHTS = 'adapter_model.safetensors';
const HEAD_WEIGHTS = 'head.safetensors';

/** PEFT wraps an encoder bare, and a decoder with its head. */
const peftName = ({ architecture }: Checkpoint, { name }: Slot) =>
  `base_model.model.${architecture.pair ? plainName(architecture, name) : name}`;

const adapterWeights = ({ slots }: Parameters, base: Checkpoint) =>
  new Map(slots.filter(isAdapter).map((slot) => [peftName(base, slot), sliceOf(slot)]));

const headSlots = ({ slots }: Parameters) => slots.filter((slot) => !slot.fromBase && !isAdapter(slot));

const digestOf = async (slots: Slot[]) => sha256((await Promise.all(slots.map((slot) => sliceOf(slot).read()))).join());

/** A few small weights tell one base model from another, or from a fine-tuned copy. */
const fingerprint = ({ slots }: Parameters) =>
  digestOf(slots.filter(({ fromBase, role }) => fromBase && role === 'bias').slice(-4));

/** `extra` goes into the metadata of the weights, since PEFT warns of fields in its configuration that it does not know. */
export async function saveAdapter(
  store: Store,
  parameters: Parameters,
  { rank, alpha }: Lora,
  base: Checkpoint,
  extra: Record<string, string>,
): Promise<void> {
  const { folder, architecture } = base;
  const { path = folder.name, revision = null } = folder.origin?.() ?? {};
  // PEFT matches the ends of names. These start at the block's number.
  const layers = parameters.slots.filter(isAdapter).map(({ name }) => name.replace(/^\D*|\.lora_.*$/g, ''));
  const config = {
    peft_type: 'LORA',
    task_type: architecture.pair ? 'FEATURE_EXTRACTION' : 'CAUSAL_LM',
    base_model_name_or_path: path,
    revision,
    r: rank,
    lora_alpha: alpha,
    lora_dropout: 0,
    bias: 'none',
    // GPT-2 stores its weights as [inputs, outputs].
    fan_in_fan_out: !architecture.pair,
    target_modules: [...new Set(layers)],
    inference_mode: true,
  };
  await store.write(ADAPTER_CONFIG, formatJson(config));
  const head = headSlots(parameters);
  if (head.length) await store.write(HEAD_WEIGHTS, writeSafetensors(weightsByName(head), { format: 'pt' }));
  const metadata = { format: 'pt', base: await fingerprint(parameters), head: await digestOf(head), ...extra };
  await store.write(ADAPTER_WEIGHTS, writeSafetensors(adapterWeights(parameters, base), metadata));
}

export async function openAdapter(folder: Folder) {
  const config = await readJson(
    await required(folder, ADAPTER_CONFIG),
    z.object({ base_model_name_or_path: z.string() }),
  );
  return {
    folder,
    base: config.base_model_name_or_path,
    weights: await readSafetensors(await required(folder, ADAPTER_WEIGHTS)),
  };
}
export type Adapter = Awaited<ReturnType<typeof openAdapter>>;

/** The base model's weights must be loaded first. */
export async function loadAdapter(
  parameters: Parameters,
  base: Checkpoint,
  { folder, weights }: Adapter,
): Promise<void> {
  if ((await fingerprint(parameters)) !== weights.metadata.base)
    throw new InputError(
      `${weights.name} was trained on other weights than those now in ${base.folder.name}. Point base_model_name_or_path in ${ADAPTER_CONFIG} at the original ones.`,
    );
  await restore(adapterWeights(parameters, base), weights.name, (name) => weights.tensors.get(name));
  const head = headSlots(parameters);
  if (!head.length) return;
  const { name, tensors } = await readSafetensors(await required(folder, HEAD_WEIGHTS));
  await restore(weightsByName(head), name, (key) => tensors.get(key));
  if ((await digestOf(head)) !== weights.metadata.head)
    throw new InputError(
      `${name} does not belong with ${ADAPTER_WEIGHTS}. If the run was killed while saving, finish it with --resume.`,
    );
}
