// What the scripts in bench/ need besides the library.

export { forwardProduct, modelShapes } from '../bench/cases/matmul';
export { COMPSENT_LENGTHS, cortStep, decoding, gcreStep, inference, NEW_TOKENS } from '../bench/workloads';
export { saveWeights } from '../models/checkpoint';
export { sliceOf } from '../nn/parameters';
export { asTyped } from '../tasks/combined';
export { swapped } from '../tasks/cort/rows';
export { designOf } from '../tasks/cort/settings';
export { TASKS } from '../tasks/run';
export { f1Of, share } from '../train/metrics';
export { Schedule } from '../train/schedule';
export { adapterOf, createInstance } from './dawn';
export { splitRows } from './paper-run';
export { waitFor } from './wait';
