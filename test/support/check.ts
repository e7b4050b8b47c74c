import { checkCase } from '../../src/bench/check';

export const check = (device, one, precision = 'f32') => checkCase(device, one, { precision });
