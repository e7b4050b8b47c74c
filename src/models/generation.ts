// What a checkpoint says about decoding.

import { z } from 'zod';
import { readJson, validate } from '../formats/files';
import type { Checkpoint } from './checkpoint';
import { only, unset } from './config';

/** These change which token is the likeliest. Sampling is the caller's to ask for, so its fields are passed over. */
const NEUTRAL = {
  repetition_penalty: 1,
  encoder_repetition_penalty: 1,
  guidance_scale: 1,
  no_repeat_ngram_size: 0,
  encoder_no_repeat_ngram_size: 0,
  min_length: 0,
  min_new_tokens: 0,
  penalty_alpha: 0,
};
const UNSET = [
  ...['bad_words_ids', 'sequence_bias', 'suppress_tokens', 'begin_suppress_tokens', 'stop_strings', 'token_healing'],
  ...['exponential_decay_length_penalty', 'watermarking_config', 'dola_layers', 'constraints', 'force_words_ids'],
];

const id = z.int().nonnegative();
const noId = z.null('versus does not implement this').optional();
const Generation = z.object({
  ...Object.fromEntries(Object.entries(NEUTRAL).map(([field, value]) => [field, only(value)])),
  ...Object.fromEntries(UNSET.map((field) => [field, unset])),
  forced_bos_token_id: noId,
  forced_eos_token_id: noId,
  bos_token_id: id.nullish(),
  eos_token_id: z.union([id, z.array(id)]).nullish(),
});

/** generation_config.json, if there is one, replaces these fields of config.json whole. */
export async function readGeneration({ base, config }: Checkpoint): Promise<z.output<typeof Generation>> {
  const source = await base.open('generation_config.json');
  return source
    ? { eos_token_id: null, ...(await readJson(source, Generation)) }
    : validate(Generation, config, `${base.name}/config.json`);
}
