// Finds where a model first departs from its reference: where the error jumps out of the rounding noise before it.

import type { Comparison } from './compare';
import { isGradient } from './compute';

export interface Fault {
  pass: 'forward' | 'backward';
  /** The module to look at. */
  place: string;
  /** If the reference has nothing in between, the last place that was still right. The fault may lie anywhere after it. */
  after?: string;
  /** Where it shows, and the relative errors before and there. */
  tensor: string;
  from: number;
  to: number;
}

export type ByPass<Value> = Record<Fault['pass'], Value>;

/** Rounding errors grow from one module to the next, but by less than this. */
const JUMP = 12;

/** `places` are all that were computed, in order, and `noise` the relative error that rounding alone gives a module. */
export function findFault(tensors: Comparison[], places: ByPass<string[]>, noise: ByPass<number>): Fault | undefined {
  const measured = tensors.filter(({ relative }) => relative !== undefined) as Required<Comparison>[];
  let level = noise.forward;
  const index = measured.findIndex(({ name, relative, passed }) => {
    if (isGradient(name)) level = Math.max(level, noise.backward);
    if (!passed || !(relative <= JUMP * level)) return true;
    level = Math.max(level, relative);
    return false;
  });
  if (index < 0) return undefined;
  const { name, place, relative } = measured[index];
  const pass = isGradient(name) ? 'backward' : 'forward';
  const found = { pass, place, tensor: name, from: level, to: relative } as const;
  const inPass = (one: Comparison) => isGradient(one.name) === isGradient(name) && one.place !== place;
  const previous = measured.slice(0, index).findLast(inPass)?.place;
  const next = places[pass][previous === undefined ? 0 : places[pass].indexOf(previous) + 1];
  const skipped = next !== place && places[pass].includes(place) ? { after: previous } : {};
  if (pass === 'forward') return { ...found, ...skipped };

  // A wrong gradient of an activation spoils every weight's after it. It came out of the module before, whose own were still right.
  const spreads = measured.slice(index).some((one) => inPass(one) && !(one.relative <= JUMP * level));
  if (!spreads || previous === undefined) return found;
  return 'after' in skipped ? { ...found, ...skipped } : { ...found, place: previous };
}
