// What the scripts in bench/ need besides the library.

export { forwardMatmul, modelShapes } from '../bench/cases/matmul';
export { COMPSENT_LENGTHS, cortStep, decoding, familyStep, gcreStep, inference, NEW_TOKENS } from '../bench/workloads';
export { asTyped } from '../data/combined';
export { writeSafetensors } from '../formats/safetensors';
export { readTable } from '../formats/table';
export { saveWeights } from '../models/save';
export { sliceOf } from '../nn/parameters';
export { FORMS } from '../ops/matmul/matmul';
export { splitRows, writePredictions } from '../papers/paper-run';
export { slug } from '../papers/runs';
export { swapped } from '../tasks/cort/rows';
export { designOf } from '../tasks/cort/settings';
export { TASKS } from '../tasks/run';
export { findLoosely } from '../text/phrases';
export { f1Of, share } from '../train/metrics';
export { Schedule } from '../train/schedule';
export { sentenceKey } from '../train/split';
export { openPinned } from './datasets';
export { adapterOf, createInstance } from './dawn';
export { papersHost } from './papers';
export { waitFor } from './wait';
