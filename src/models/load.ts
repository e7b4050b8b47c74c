// A pretrained model on a device, ready to run.

import type { Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import type { Folder } from '../formats/files';
import type { Device, Precision } from '../gpu/device';
import { Parameters } from '../nn/parameters';
import { Tokenizer } from '../text/tokenizer';
import { loadWeights, openCheckpoint } from './checkpoint';
import { type GenerateOptions, generate } from './decoding';

export interface LoadedModel {
  parameters: Parameters;
  tokenizer: Tokenizer;
  /** The last hidden states of these sequences of ids, end to end as [tokens, hidden]. Inside `backward`, it has gradients. */
  forward(batch: readonly (readonly number[])[]): Tensor;
  /** A decoder's greedy continuation of each prompt. */
  generate(prompts: readonly string[], options: Omit<GenerateOptions, 'endId'>): Promise<string[]>;
  dispose(): void;
}

export async function loadModel(
  device: Device,
  folder: Folder,
  { precision = 'auto', trainable = false }: { precision?: Precision | 'auto'; trainable?: boolean } = {},
): Promise<LoadedModel> {
  const checkpoint = await openCheckpoint(folder);
  const { architecture } = checkpoint;
  const tokenizer = await Tokenizer.load(folder, architecture.vocabularySize);
  const parameters = new Parameters(device, { precision: device.resolve(precision), trainable });
  const { body, addHead } = architecture.build(parameters);
  await loadWeights(parameters, checkpoint).catch((error) => {
    parameters.dispose();
    throw error;
  });
  return {
    parameters,
    tokenizer,
    forward(batch) {
      const wrong = batch.findIndex(({ length }) => length < 1 || length > architecture.maxLength);
      if (wrong >= 0)
        throw new InputError(
          `Sequence ${wrong} has ${batch[wrong].length} tokens, but must have 1 to ${architecture.maxLength}.`,
        );
      return body(batch.map((ids) => ({ ids })));
    },
    async generate(prompts, options) {
      if (architecture.pair) throw new InputError(`${folder.name} is an encoder, and cannot generate.`);
      const endId = tokenizer.special('eos_token', '<|endoftext|>');
      const starts = prompts.map((prompt) => (prompt ? tokenizer.encode(prompt) : [endId]));
      const rows = await generate({ parameters, architecture, body, head: addHead() }, starts, { ...options, endId });
      return rows.map(({ ids }) => tokenizer.decode(ids));
    },
    dispose: () => parameters.dispose(),
  };
}
