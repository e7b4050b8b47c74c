// A pretrained model on a device, ready to run.

import { BOOLEAN, check, checkOptions, listOf, OBJECT, TEXT } from '../arguments';
import type { Tensor } from '../autograd/tensor';
import { InputError } from '../errors';
import type { Folder } from '../formats/files';
import { DEVICE, type Device, type Precision } from '../gpu/device';
import { Parameters } from '../nn/parameters';
import { IDS } from '../ops/embedding';
import { Tokenizer } from '../text/tokenizer';
import { assertSameBase } from './adapter';
import { loadWeights, openCheckpoint } from './checkpoint';
import { type GenerateOptions, generate } from './decoding';
import { readGeneration } from './generation';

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
  options: { precision?: Precision | 'auto'; trainable?: boolean } = {},
): Promise<LoadedModel> {
  check('loadModel', 'the device', device, DEVICE);
  checkOptions('loadModel', options, { precision: TEXT, trainable: BOOLEAN });
  const { precision = 'auto', trainable = false } = options;
  const checkpoint = await openCheckpoint(folder);
  const { architecture, config, tokenizerFolder } = checkpoint;
  const tokenizer = await Tokenizer.load(tokenizerFolder, architecture.vocabularySize, { config });
  const parameters = new Parameters(device, { precision: device.resolve(precision), trainable });
  const { backbone, addHead } = parameters.pretrained(() => architecture.build(parameters));
  try {
    await loadWeights(parameters, checkpoint);
    await assertSameBase(parameters, checkpoint);
  } catch (error) {
    parameters.dispose();
    throw error;
  }
  let batches = 0;
  return {
    parameters,
    tokenizer,
    forward(batch, ...unknown: unknown[]) {
      if (unknown.length) throw new InputError('forward takes only the batch.');
      check('forward', 'the batch', batch, listOf(IDS));
      const wrong = batch.findIndex(({ length }) => length < 1 || length > architecture.maxLength);
      if (wrong >= 0)
        throw new InputError(
          `Sequence ${wrong} has ${batch[wrong].length} tokens, but must have 1 to ${architecture.maxLength}.`,
        );
      // Packing the weights for good pays only from the second batch on.
      if (!trainable && batches++) parameters.prepack();
      return backbone(batch.map((ids) => ({ ids: Array.from(ids) })));
    },
    async generate(prompts, options) {
      if (architecture.kind === 'encoder') throw new InputError(`${folder.name} is an encoder, and cannot generate.`);
      check('generate', 'the prompts', prompts, listOf(TEXT));
      check('generate', 'the options, with maxNewTokens,', options, OBJECT);
      const { eos_token_id: ends, bos_token_id: start } = await readGeneration(checkpoint);
      const usualEnd = () => tokenizer.special('eos_token', '<|endoftext|>');
      const endId = ends === undefined ? usualEnd() : (ends ?? []);
      const starts = prompts
        .map((prompt) => tokenizer.framed(prompt))
        .map((ids) => (ids.length ? ids : [start ?? usualEnd()]));
      const rows = await generate({ parameters, architecture, backbone, head: addHead() }, starts, {
        endId,
        ...options,
      });
      return rows.map(({ ids }) => tokenizer.decode(ids));
    },
    dispose: () => parameters.dispose(),
  };
}
