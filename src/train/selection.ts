// Which validation's model is kept, and when waiting for a better one ends.

import type { Position } from './record';
import type { Task } from './task';

export type Validation = Position['validations'][number];
export type Criterion = Pick<Task, 'selectBy' | 'lowerIsBetter'>;

const meritOf = ({ scores }: Validation, { selectBy, lowerIsBetter }: Criterion) =>
  Number(scores[selectBy]) * (lowerIsBetter ? -1 : 1);

/** Of equal scores, the later model has had more training. */
export const bestOf = (validations: Validation[], criterion: Criterion): Validation =>
  validations.reduce((best, next) => (meritOf(next, criterion) >= meritOf(best, criterion) ? next : best));

/** How many validations have followed the first that reached the best score. */
export function sinceBest(validations: Validation[], criterion: Criterion): number {
  if (!validations.length) return 0;
  const best = meritOf(bestOf(validations, criterion), criterion);
  return validations.length - 1 - validations.findIndex((one) => meritOf(one, criterion) === best);
}
