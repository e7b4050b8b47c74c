// The angles of rotary positions. They are constants of the model, rounded as PyTorch rounds them.

import { z } from 'zod';
import { range } from '../numbers';
import { only, size } from './config';

const { fround } = Math;
const positive = z.number().positive();
const shared = { rope_theta: positive, partial_rotary_factor: only(1) };

const Rope = z.discriminatedUnion(
  'rope_type',
  [
    z.object({ rope_type: z.literal('default'), ...shared }),
    z.object({ rope_type: z.literal('linear'), factor: positive, ...shared }),
    z.object({
      rope_type: z.literal('llama3'),
      factor: positive,
      low_freq_factor: positive,
      high_freq_factor: positive,
      original_max_position_embeddings: size,
      ...shared,
    }),
  ],
  'versus implements the rope_type default, linear and llama3',
);
type Rope = z.output<typeof Rope>;

/** Gathers the fields, which releases of transformers have kept in three places, under `rope_parameters`. */
export const withRope = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess(
    (config: Record<string, unknown>) => {
      const { rope_scaling, rope_parameters, rope_theta = 10_000, partial_rotary_factor } = config;
      const { type = 'default', ...given } = Object(rope_scaling ?? rope_parameters);
      return { ...config, rope_parameters: { rope_type: type, rope_theta, partial_rotary_factor, ...given } };
    },
    z.object({ ...shape, rope_parameters: Rope }),
  );

function scaled(rope: Rope, frequency: number): number {
  if (rope.rope_type === 'default') return frequency;
  if (rope.rope_type === 'linear') return frequency / rope.factor;
  // Llama 3 slows only the pairs that made few turns in the context that it was pretrained on.
  const turns = (rope.original_max_position_embeddings * frequency) / (2 * Math.PI);
  const kept = Math.max(
    0,
    Math.min(1, (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)),
  );
  return frequency * (kept + (1 - kept) / rope.factor);
}

/** Returns the function that gives `rotary`'s angles for tokens at these positions. */
export function anglesOf(rope: Rope, headSize: number): (positions: readonly number[]) => Float32Array {
  const frequencies = range(headSize / 2).map((pair) =>
    fround(scaled(rope, fround(1 / fround(rope.rope_theta ** fround((2 * pair) / headSize))))),
  );
  const rows: Float32Array[] = [];
  const rowAt = (position: number) =>
    Float32Array.from([Math.cos, Math.sin].flatMap((wave) => frequencies.map((one) => wave(fround(position * one)))));
  return (positions) => {
    const table = new Float32Array(positions.length * headSize);
    for (const [token, position] of positions.entries()) {
      rows[position] ??= rowAt(position);
      table.set(rows[position], token * headSize);
    }
    return table;
  };
}
