// Registers what exists only because of how a CPU driver compiles. Without it, such a driver runs the GPU kernels.

import { firstStage } from '../columns';
import { shortcuts } from '../launch';
import { registerVariants } from '../matmul/variant';
import { condense } from './condense';
import { onWholeRegisters } from './elementwise';
import { panel } from './panel';
import { register } from './register';

registerVariants(panel, register);
firstStage.condense = condense;
for (const kernel of ['elementwise/gelu', 'optim/adamw']) shortcuts.set(kernel, onWholeRegisters(kernel));
