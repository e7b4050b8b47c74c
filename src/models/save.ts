// Saves a model as a folder that transformers, or under LoRA PEFT, loads.

import { formatJson, readText, type Store } from '../formats/files';
import { type Writable, writeSafetensors } from '../formats/safetensors';
import type { Parameters } from '../nn/parameters';
import type { Tokenizer } from '../text/tokenizer';
import { saveAdapter } from './adapter';
import { type Checkpoint, finder, weightsByName } from './checkpoint';
import { labelsOf } from './labels';

/** PEFT has no place for a classifier's labels, and transformers takes a folder with a config.json for a whole model. */
const CLASSIFIER_CONFIG = 'classifier_config.json';
const GENERATION_CONFIG = 'generation_config.json';

export const saveWeights = (store: Store, { slots }: Parameters, others: [string, Writable][] = []): Promise<void> =>
  store.write('model.safetensors', writeSafetensors(new Map([...others, ...weightsByName(slots)]), { format: 'pt' }));

/** AutoModel expects BERT's pooler, which no task but classification trains. */
function poolerOf(base: Checkpoint): [string, Writable][] {
  return ['weight', 'bias'].flatMap((part) => {
    const name = `${base.architecture.prefix}.pooler.dense.${part}`;
    const stored = finder(base)(name);
    return stored ? [[name, stored]] : [];
  });
}

export interface Saved {
  parameters: Parameters;
  tokenizer: Tokenizer;
  base: Checkpoint;
  /** What changes in config.json. By default it names a bare encoder, or a decoder under its head. */
  config?: Record<string, unknown>;
  /** A run's record of its task and settings. */
  versus?: object;
}

export async function saveModel(store: Store, { parameters, tokenizer, base, config: changes = {}, versus }: Saved) {
  const { classes, kind } = base.architecture;
  const { torch_dtype: _, _name_or_path: __, ...kept } = base.config;
  const architectures = [classes.start + (kind === 'encoder' ? 'Model' : classes.withHead)];
  const config = { ...kept, architectures, dtype: 'float32', ...changes, versus };
  const classifies = Boolean(labelsOf(config));
  if (parameters.lora) {
    if (classifies) await store.write(CLASSIFIER_CONFIG, formatJson(config));
    const metadata = {
      ...(versus && { versus: JSON.stringify(versus) }),
      config: JSON.stringify({ architectures, ...changes }),
    };
    const bare = String(config.architectures) === `${classes.start}Model`;
    return saveAdapter(store, parameters, parameters.lora, base, { metadata, classifies, bare });
  }
  for (const [file, text] of tokenizer.files) await store.write(file, text);
  const generation = kind === 'decoder' ? await base.base.open(GENERATION_CONFIG) : undefined;
  if (generation) await store.write(GENERATION_CONFIG, await readText(generation));
  await store.write('config.json', formatJson(config));
  await saveWeights(store, parameters, poolerOf(base));
}
