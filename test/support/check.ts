import { checkCase } from '../../src/bench/check';
import { withGuards } from './guards';

/** Checks every element of a case's value and gradients, in buffers full of NaN. */
export const check = (device, one, precision = 'f32') =>
  withGuards(device, () => checkCase(device, one, { precision }));
