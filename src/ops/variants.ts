// Registers the kernel variants. Whatever opens a device imports this first.

import './cpu/index';
import { flash } from './attention/flash';
import { portable } from './attention/portable';
import { attentionVariants } from './attention/variant';
import { tensor, tensor32 } from './matmul/tensor';
import { tiled } from './matmul/tiled';
import { registerVariants } from './matmul/variant';

registerVariants(tiled, tensor, tensor32);
attentionVariants.push(flash, portable);
