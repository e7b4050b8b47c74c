// Registers the kernel variants. Whatever opens a device imports this first.

import './cpu/index';
import { tensor } from './matmul/tensor';
import { tiled } from './matmul/tiled';
import { registerVariants } from './matmul/variant';

registerVariants(tiled, tensor);
