// A LoRA run's weights, in PEFT's format. A task's own weights have a file beside them, unless they are a head that PEFT knows.

import { InputError } from '../errors';
import { formatJson, required, type Store, sha256 } from '../formats/files';
import { readSafetensors, writeSafetensors } from '../formats/safetensors';
import { isLora, type Lora, type Parameters, type Slot, sliceOf } from '../nn/parameters';
import { groupBy } from '../numbers';
import { type Checkpoint, loadWeights, restore, weightsByName } from './checkpoint';
import { plainName } from './model';
import { ADAPTER_CONFIG, ADAPTER_WEIGHTS, PEFT_PREFIX } from './peft';

const HEAD_WEIGHTS = 'head.safetensors';

/** The adapters to train on this checkpoint's last `layers`. */
export function loraFor(
  { folder, architecture, adapter }: Checkpoint,
  { rank, alpha = 2 * rank, layers = architecture.layers }: { rank: number; alpha?: number; layers?: number },
): Lora {
  if (adapter)
    throw new InputError(`${folder.name} has an adapter already, and versus does not stack them. Leave out --lora.`);
  return { rank, alpha, firstBlock: architecture.layers - layers };
}

const headSlots = ({ slots }: Parameters) => slots.filter((slot) => !slot.pretrained && !isLora(slot));

const digestOf = async (slots: Slot[]) => sha256((await Promise.all(slots.map((slot) => sliceOf(slot).read()))).join());

/**
 * Covers every weight that was loaded from the base model, whatever its file's format and names. The backbone's part comes
 * first, and is all that there is unless a pretrained head was loaded too.
 */
export async function baseDigest({ slots }: Pick<Parameters, 'slots'>, { architecture }: Checkpoint): Promise<string> {
  const loaded = slots.filter(({ pretrained }) => pretrained);
  const parts = groupBy(loaded, ({ name }) => String(name.startsWith(`${architecture.prefix}.`)));
  const lineOf = ({ name, checksum }: Slot) => `${plainName(architecture, name)} ${checksum}`;
  return (await Promise.all(parts.map((part) => sha256(part.map(lineOf).sort().join('\n'))))).join(' ');
}

interface Wrapped {
  /** It goes with the weights, since PEFT warns of fields in its configuration that it does not know. */
  metadata: Record<string, string>;
  /** Whether the model that PEFT is to wrap is a classifier, or has no head at all. */
  classifies: boolean;
  bare: boolean;
}

export async function saveAdapter(
  store: Store,
  parameters: Parameters,
  { rank, alpha }: Lora,
  base: Checkpoint,
  { metadata, classifies, bare }: Wrapped,
): Promise<void> {
  const { folder, architecture } = base;
  const { path = folder.name, revision = null } = folder.origin?.() ?? {};
  // PEFT matches the ends of names. These start at the block's number.
  const layers = parameters.slots.filter(isLora).map(({ name }) => name.replace(/^\D*|\.lora_.*$/g, ''));
  const { dense, output } = architecture.classifier;
  const whole = classifies ? [...(dense ? [dense.name] : []), output] : [];
  const isWhole = ({ name }: Slot) => whole.includes(name.replace(/\.\w+$/, ''));
  const taskType = architecture.kind === 'decoder' ? 'CAUSAL_LM' : bare ? 'FEATURE_EXTRACTION' : null;
  const config = {
    peft_type: 'LORA',
    task_type: classifies ? 'SEQ_CLS' : taskType,
    base_model_name_or_path: path,
    revision,
    r: rank,
    lora_alpha: alpha,
    lora_dropout: 0,
    bias: 'none',
    // GPT-2 stores its weights as [inputs, outputs].
    fan_in_fan_out: architecture.linearForm === 'nn',
    target_modules: [...new Set(layers)],
    ...(classifies && { modules_to_save: whole.map((name) => name.replace(/^classifier\..*/, 'classifier')) }),
    inference_mode: true,
  };
  await store.write(ADAPTER_CONFIG, formatJson(config));
  const head = headSlots(parameters).filter((slot) => !isWhole(slot));
  if (head.length) await store.write(HEAD_WEIGHTS, writeSafetensors(weightsByName(head), { format: 'pt' }));
  const digests = { digest: await baseDigest(parameters, base), ...(head.length && { head: await digestOf(head) }) };
  const tensors = parameters.slots
    .filter((slot) => isLora(slot) || isWhole(slot))
    .map((slot) => [PEFT_PREFIX + (bare ? plainName(architecture, slot.name) : slot.name), sliceOf(slot)] as const);
  await store.write(ADAPTER_WEIGHTS, writeSafetensors(new Map(tensors), { format: 'pt', ...digests, ...metadata }));
}

/** Once the weights are loaded, refuses other ones than versus trained the checkpoint's adapter on. */
export async function assertSameBase(parameters: Pick<Parameters, 'slots'>, checkpoint: Checkpoint): Promise<void> {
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

/** Fills the weights of a trained model. */
export async function loadTrained(parameters: Parameters, checkpoint: Checkpoint): Promise<void> {
  const { folder, adapter } = checkpoint;
  const head = adapter?.weights.metadata.head ? headSlots(parameters) : [];
  await loadWeights(
    parameters,
    checkpoint,
    parameters.slots.filter((slot) => !head.includes(slot)),
  );
  await assertSameBase(parameters, checkpoint);
  if (!head.length) return;
  const { name, tensors } = await readSafetensors(await required(folder, HEAD_WEIGHTS));
  await restore(weightsByName(head), name, (key) => tensors.get(key));
  parameters.changed();
  if ((await digestOf(head)) !== adapter?.weights.metadata.head)
    throw new InputError(
      `${name} does not belong with ${ADAPTER_WEIGHTS}. If the run was killed while saving, finish it with --resume.`,
    );
}
