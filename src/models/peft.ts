// Reads a LoRA adapter in PEFT's format. Every field of its configuration that changes a result is honoured, or refused.

import { z } from 'zod';
import { noGrad } from '../autograd/tape';
import { formatShape, type Tensor, tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import { type Folder, readJson, required } from '../formats/files';
import { readPytorch } from '../formats/pytorch';
import { readSafetensors } from '../formats/safetensors';
import type { StoredTensor, TensorFile } from '../formats/stored';
import { scale } from '../ops/core/elementwise';
import { sameShape } from '../ops/launch';
import { gemm } from '../ops/matmul/gemm';
import { unset } from './config';
import { type Architecture, byPlainName, plainName } from './model';

export const ADAPTER_CONFIG = 'adapter_config.json';
export const ADAPTER_WEIGHTS = 'adapter_model.safetensors';
export const PEFT_PREFIX = 'base_model.model.';

/** These matter only in training, or only with a field that is refused. The last two show in the tensors. */
const WITHOUT_EFFECT = [
  ...['auto_mapping', 'peft_version', 'inference_mode', 'lora_dropout', 'fan_in_fan_out', 'runtime_config'],
  ...[
    'megatron_core',
    'qalora_group_size',
    'eva_config',
    'corda_config',
    'astra_config',
    'lora_ga_config',
    'loftq_config',
  ],
  ...['bias', 'modules_to_save'],
];

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

const Pattern = z.string().refine(isPattern, 'versus cannot read this regular expression');
const Modules = z.union([Pattern, z.array(z.string())]).nullish();
const oneOrMore = <Item extends z.ZodType>(item: Item) => z.union([item, z.array(item)]).nullish();

const Config = z
  .object({
    peft_type: z.literal('LORA', 'versus implements only LORA').default('LORA'),
    task_type: z.string().nullish(),
    base_model_name_or_path: z.string().nullish(),
    revision: z.string().nullish(),
    r: z.int().positive().default(8),
    lora_alpha: z.number().default(8),
    use_rslora: z.boolean().default(false),
    rank_pattern: z.record(Pattern, z.int().positive()).nullish(),
    alpha_pattern: z.record(Pattern, z.number()).nullish(),
    target_modules: Modules,
    exclude_modules: Modules,
    layers_to_transform: oneOrMore(z.int()),
    layers_pattern: oneOrMore(Pattern),
    init_lora_weights: z
      .literal([true, false, 'gaussian', 'eva', 'orthogonal', 'mica', 'nora'], 'That changes the base model too')
      .optional(),
    ...Object.fromEntries(WITHOUT_EFFECT.map((field) => [field, z.unknown().optional()])),
  })
  .catchall(unset);
type Config = z.output<typeof Config>;

export interface Adapter {
  folder: Folder;
  config: Config;
  weights: TensorFile;
}

/** Undefined if the folder has none. */
export async function openAdapter(folder: Folder): Promise<Adapter | undefined> {
  const source = await folder.open(ADAPTER_CONFIG);
  if (!source) return undefined;
  const config = await readJson(source, Config);
  const pickle = (await folder.open(ADAPTER_WEIGHTS)) ? undefined : await folder.open('adapter_model.bin');
  const weights = await (pickle ? readPytorch(pickle) : readSafetensors(await required(folder, ADAPTER_WEIGHTS)));
  return { folder, config, weights };
}

function matches(modules: string | string[], name: string): boolean {
  if (typeof modules === 'string') return /^all-linear$/i.test(modules) || new RegExp(`^(?:${modules})$`).test(name);
  return modules.some((module) => name === module || name.endsWith(`.${module}`));
}

/** PEFT passes over the tensors of any other module. */
function isTargeted(config: Config, name: string): boolean {
  const targets = config.target_modules ?? ['query', 'value', 'c_attn', 'q_proj', 'v_proj'];
  if (matches(config.exclude_modules ?? [], name) || !matches(targets, name)) return false;
  const layers = [config.layers_to_transform ?? []].flat();
  if (!layers.length || targets.includes(name)) return true;
  const stacks = [config.layers_pattern ?? []].flat().join('|') || '(?<=\\.)[^.]*';
  return layers.includes(Number(new RegExp(`(?:^|\\.)(?:${stacks})\\.(\\d+)\\.`).exec(name)?.at(-1)));
}

function forModule(patterns: Config['rank_pattern'], name: string): number | undefined {
  return Object.entries(patterns ?? {}).find(([key]) => new RegExp(`^(.*\\.)?(${key})$`).test(name))?.[1];
}

/** What an adapter adds to a weight: factor · B A or, for a weight that is stored as [inputs, outputs], its transpose. */
export interface Delta {
  a: StoredTensor;
  b: StoredTensor;
  factor: number;
  transposed: boolean;
}

/** The task heads that transformers puts on a model. An adapter on one that the base lacks changes no hidden state. */
const TASK_HEADS = /^(pooler|classifier|pre_classifier|score|qa_outputs|sequence_summary|logits_proj)\b/;

/** Adds the weights that the adapter has whole, such as trained biases, to `base`. Returns its deltas, by plain names. */
export function applyAdapter({ config, weights }: Adapter, architecture: Architecture, base: TensorFile) {
  const tensors = byPlainName(architecture, base);
  const deltas = new Map<string, Delta>();
  for (const [key, stored] of weights.tensors) {
    const refusal = (why: string) => new InputError(`${key} in ${weights.name} ${why}.`);
    const path = key.replace(PEFT_PREFIX, '');
    const [, module, part] = /^(.+)\.lora_([AB])\.weight$/.exec(path) ?? [];
    if (!module) {
      if (/\.(lora_|token_adapter)/.test(path)) throw refusal('is of a kind of adapter that versus does not implement');
      base.tensors.set(plainName(architecture, path.replace('.base_layer.', '.')), stored);
      continue;
    }
    const name = plainName(architecture, `${module}.weight`);
    const [a, b] = ['A', 'B'].map((side) => weights.tensors.get(key.replace(`.lora_${part}.`, `.lora_${side}.`)));
    if (!isTargeted(config, module) || (TASK_HEADS.test(name) && !tensors.has(name))) continue;
    if (name === architecture.tied?.[0]) throw refusal('adapts the tied head, which versus does not implement');
    const shape = tensors.get(name)?.shape;
    if (!shape || !a || !b)
      throw refusal(shape ? 'lacks its other half' : 'adapts a weight that the base model does not have');
    // GPT-2 stores its weights as [inputs, outputs].
    const transposed = architecture.linearForm === 'nn';
    const [outputs, inputs] = transposed ? shape.toReversed() : shape;
    const rank = forModule(config.rank_pattern, module) ?? config.r;
    const fitting = part === 'A' ? [rank, inputs] : [outputs, rank];
    if (!sameShape(stored.shape, fitting))
      throw refusal(
        `is ${formatShape(stored.shape)}, but the base model and r in ${ADAPTER_CONFIG} make it ${formatShape(fitting)}`,
      );
    const alpha = forModule(config.alpha_pattern, module) ?? config.lora_alpha;
    deltas.set(name, { a, b, transposed, factor: alpha / (config.use_rslora ? Math.sqrt(rank) : rank) });
  }
  return deltas;
}

/** Adds the delta to the weight, after which inference costs what the base model's does. */
export async function merge(weight: Tensor, { a, b, factor, transposed }: Delta): Promise<void> {
  const { device } = weight;
  const [valuesA, valuesB] = [await a.read(), await b.read()];
  // A part of a fused weight may start where no binding can.
  const target = weight.offset % device.alignment ? tensor(device, await weight.read(), weight.shape) : weight;
  noGrad(device, () => {
    const operands = [
      { matrix: scale(tensor(device, valuesB, b.shape), factor), kMajor: true },
      { matrix: tensor(device, valuesA, a.shape), kMajor: false },
    ];
    const [left, right] = transposed ? operands.toReversed() : operands;
    gemm(target, left, right, { accumulate: true });
  });
  if (target === weight) return;
  weight.write(await target.read());
  target.dispose();
}
