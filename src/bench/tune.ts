// Searches for the fastest kernel choice. Every candidate is checked before it is timed, and a wrong one is rejected.

import { RunError } from '../errors';
import { type KernelChoice, portableVariant, usesTensorCores } from '../gpu/choice';
import type { Device } from '../gpu/device';
import { Random } from '../nn/random';
import { median, range, sum } from '../numbers';
import { checkCase } from './check';
import { benchCase } from './measure';
import type { Search } from './searches';

export interface Outcome {
  name: string;
  tried: number;
  /** Why each rejected candidate was. */
  rejected: string[];
  defaultMs: number;
  ms: number;
  /** Empty if nothing beat the default by more than the noise. */
  changes: string;
}

/** A winner has to be this much faster in a rematch. */
const MARGIN = 1.05;

function differences(from: object, to: object): string[] {
  return Object.entries(to).flatMap(([key, value]) => {
    const old = from[key as keyof object];
    return typeof value === 'object' ? differences(old, value) : value === old ? [] : `${key}=${value}`;
  });
}

/** Runs one search, starting from the adapter's `defaults`, and leaves its winner in `device.kernels`. */
export async function tune(device: Device, defaults: KernelChoice, search: Search): Promise<Outcome> {
  const { name, precision, ragged, timed, stages, keep } = search;
  const tuned = device.kernels;
  const start: KernelChoice = { ...tuned, ...keep(defaults, tuned), products: {} };
  if (precision === 'f32' && usesTensorCores(start)) start.matmul = portableVariant();
  // Every check gets new inputs, or a kernel that wrote nothing would pass on the last one's output.
  const random = new Random('tune');
  const time = async (choice: KernelChoice, limitMs?: number) => {
    device.kernels = choice;
    const times: number[] = [];
    for (const one of timed)
      times.push(...Object.values(await benchCase(device, one, { precision, random, limitMs })).map(({ ms }) => ms));
    return sum(times);
  };
  const rejected: string[] = [];
  let tried = 1;
  try {
    const defaultMs = await time(start);
    let best = { choice: start, ms: defaultMs };
    for (const stage of stages) {
      const base = best.choice;
      for (const choice of stage(base).map((change) => ({ ...base, ...change, products: {} }))) {
        if (!differences(base, choice).length) continue;
        tried++;
        try {
          device.kernels = choice;
          for (const one of ragged) await checkCase(device, one, { precision, random });
          const ms = await time(choice, 2 * best.ms);
          if (ms < best.ms) best = { choice, ms };
        } catch (error) {
          if (!(error instanceof RunError && (await device.recover()))) throw error;
          rejected.push(`${differences(start, choice).join(' ')}: ${error.message.split('\n')[0]}`);
        }
      }
    }
    const rematch: number[][] = [];
    if (best.choice !== start) for (const _ of range(3)) rematch.push([await time(start), await time(best.choice)]);
    const [before = defaultMs, after = defaultMs] = [0, 1].map((side) => median(rematch.map((pair) => pair[side])));
    const winner = before > MARGIN * after ? best.choice : start;
    device.kernels = { ...tuned, ...keep(winner, tuned) };
    return {
      name,
      tried,
      rejected,
      defaultMs: before,
      ms: winner === start ? before : after,
      changes: differences(start, winner).join(' '),
    };
  } catch (error) {
    device.kernels = tuned;
    throw error;
  }
}
