// A LoRA run's weights, in PEFT's format. The task's own weights have a file beside them, since PEFT would warn of those.

import { InputError } from '../errors';
import { formatJson, required, type Store, sha256 } from '../formats/files';
import { readSafetensors, writeSafetensors } from '../formats/safetensors';
import { isLora, type Lora, type Parameters, type Slot, sliceOf } from '../nn/parameters';
import { groupBy } from '../numbers';
import { type Checkpoint, restore, weightsByName } from './checkpoint';
import { plainName } from './model';
import { ADAPTER_CONFIG, ADAPTER_WEIGHTS, PEFT_PREFIX } from './peft';

const HEAD_WEIGHTS = 'head.safetensors';

/** PEFT wraps an encoder bare, and a decoder with its head. */
const peftName = ({ architecture }: Checkpoint, { name }: Slot) =>
  `${PEFT_PREFIX}${architecture.kind === 'encoder' ? plainName(architecture, name) : name}`;

const adapterWeights = ({ slots }: Parameters, base: Checkpoint) =>
  new Map(slots.filter(isLora).map((slot) => [peftName(base, slot), sliceOf(slot)]));

const headSlots = ({ slots }: Parameters) => slots.filter((slot) => !slot.pretrained && !isLora(slot));

const digestOf = async (slots: Slot[]) => sha256((await Promise.all(slots.map((slot) => sliceOf(slot).read()))).join());

/**
 * Covers every weight that was loaded from the base model, whatever its file's format and names. The backbone's part comes
 * first, and is all that there is unless a pretrained head was loaded too.
 */
export async function baseDigest({ slots }: Parameters, { architecture }: Checkpoint): Promise<string> {
  const loaded = slots.filter(({ pretrained }) => pretrained);
  const parts = groupBy(loaded, ({ name }) => String(name.startsWith(`${architecture.prefix}.`)));
  const lineOf = ({ name, checksum }: Slot) => `${plainName(architecture, name)} ${checksum}`;
  return (await Promise.all(parts.map((part) => sha256(part.map(lineOf).sort().join('\n'))))).join(' ');
}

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
  const layers = parameters.slots.filter(isLora).map(({ name }) => name.replace(/^\D*|\.lora_.*$/g, ''));
  const config = {
    peft_type: 'LORA',
    task_type: architecture.kind === 'encoder' ? 'FEATURE_EXTRACTION' : 'CAUSAL_LM',
    base_model_name_or_path: path,
    revision,
    r: rank,
    lora_alpha: alpha,
    lora_dropout: 0,
    bias: 'none',
    // GPT-2 stores its weights as [inputs, outputs].
    fan_in_fan_out: architecture.linearForm === 'nn',
    target_modules: [...new Set(layers)],
    inference_mode: true,
  };
  await store.write(ADAPTER_CONFIG, formatJson(config));
  const head = headSlots(parameters);
  if (head.length) await store.write(HEAD_WEIGHTS, writeSafetensors(weightsByName(head), { format: 'pt' }));
  const metadata = { format: 'pt', digest: await baseDigest(parameters, base), head: await digestOf(head), ...extra };
  await store.write(ADAPTER_WEIGHTS, writeSafetensors(adapterWeights(parameters, base), metadata));
}

/** Once the weights are loaded, refuses other ones than versus trained the checkpoint's adapter on. */
export async function assertSameBase(parameters: Parameters, checkpoint: Checkpoint): Promise<void> {
  const { digest, base: biases } = checkpoint.adapter?.weights.metadata ?? {};
  // The first release's adapters have a digest of only four biases.
  const lastBiases = parameters.slots.filter(({ pretrained, role }) => pretrained && role === 'bias').slice(-4);
  if (
    digest
      ? digest.startsWith(await baseDigest(parameters, checkpoint))
      : !biases || biases === (await digestOf(lastBiases))
  )
    return;
  throw new InputError(
    `${checkpoint.adapter?.weights.name} was trained on other weights than those now in ${checkpoint.base.name}. Point base_model_name_or_path in ${ADAPTER_CONFIG} at the original ones.`,
  );
}

/** Fills the task's own weights. */
export async function loadHead(parameters: Parameters, { folder, adapter }: Checkpoint): Promise<void> {
  const head = headSlots(parameters);
  if (!head.length) return;
  const { name, tensors } = await readSafetensors(await required(folder, HEAD_WEIGHTS));
  await restore(weightsByName(head), name, (key) => tensors.get(key));
  parameters.changed();
  if ((await digestOf(head)) !== adapter?.weights.metadata.head)
    throw new InputError(
      `${name} does not belong with ${ADAPTER_WEIGHTS}. If the run was killed while saving, finish it with --resume.`,
    );
}
