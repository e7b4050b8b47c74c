// `versus-gpu/bench`: the harness that checks and times our kernels, for other kernels and other engines.

export type { Case, Matrix } from '../bench/case';
export { matmulCase, modelShapes } from '../bench/cases/matmul';
export { checkCase } from '../bench/check';
export { benchCase } from '../bench/measure';
export * as scalar from '../bench/scalar';
export { COMPSENT_LENGTHS, cortStep, decoding, inference, NEW_TOKENS } from '../bench/workloads';
export { saveWeights } from '../models/checkpoint';
export { adapterOf, createInstance, restingWait } from './dawn';
