// What the scripts in bench/ need besides the library.

export { modelShapes } from '../bench/cases/matmul';
export { COMPSENT_LENGTHS, cortStep, decoding, inference, NEW_TOKENS } from '../bench/workloads';
export { saveWeights } from '../models/checkpoint';
export { adapterOf, createInstance, restingWait } from './dawn';
