// Compares a benchmark's results with an earlier report.

import { z } from 'zod';
import type { Result } from './benchmark';

const Earlier = z.object({
  name: z.string(),
  shape: z.string(),
  precision: z.string(),
  variant: z.string().optional(),
  ms: z.number().positive(),
  spread: z.number().min(0).default(0),
});

export const EarlierReport = z.object({ device: z.object({ name: z.string() }), results: z.array(Earlier) });
export type EarlierReport = z.output<typeof EarlierReport>;

export interface Comparison {
  oldMs: number;
  /** The new median over the old one. */
  ratio: number;
  noise: number;
  verdict: 'slower' | 'faster' | 'same';
}

/** Runs in one process agree better than runs in two, so their spread alone would understate the noise. */
const LEAST_NOISE = 0.15;

/** Undefined if the report has no such result. A change counts only if every new run is beyond the noise. */
export function compareResult({ results }: EarlierReport, now: Result): Comparison | undefined {
  const alike = results.filter(
    ({ name, shape, precision }) => name === now.name && shape === now.shape && precision === now.precision,
  );
  const old = alike.find(({ variant }) => variant === now.variant) ?? alike[0];
  if (!old) return undefined;
  const noise = Math.max(LEAST_NOISE, old.spread + now.spread);
  const verdict = now.minMs > old.ms * (1 + noise) ? 'slower' : now.maxMs * (1 + noise) < old.ms ? 'faster' : 'same';
  return { oldMs: old.ms, ratio: now.ms / old.ms, noise, verdict };
}
