// The attention variant that runs anywhere, at any precision and head size, with a token's head in registers.

import type { Device } from '../../gpu/device';
import { vectorFor } from '../launch';
import type { AttentionVariant, ByToken, Pass } from './variant';

const tileFor = ({ kernels }: Device) => kernels.lanes / kernels.headLanes;

export const portable: AttentionVariant = {
  name: 'portable',
  tileFor,
  settingsFor({ qkv: { device }, headSize }) {
    const [VEC, TILE] = [vectorFor(headSize), tileFor(device)];
    const HEAD_LANES = (headSize / VEC) % device.kernels.headLanes ? 1 : device.kernels.headLanes;
    return { THREADS: TILE * HEAD_LANES, TILE, VEC, HEAD_LANES };
  },
  forward: (tensors) => ({ kernel: 'attention/forward', tensors, matmuls: 2 }),
  backward({ y, stats, dy, dqkv, dterms, ddistances }) {
    const by = (OWNER: string, matmuls: number, own: ByToken): Pass => ({
      kernel: 'attention/backward',
      settings: { OWNER },
      tensors: { y: undefined, stats, dy, ...own },
      matmuls,
    });
    return [
      ...(dterms ? [by('delta', 0, { y }), by('query', 2, { dqkv, dterms })] : [by('query', 2, { dqkv, y })]),
      by('key', 3, { dqkv }),
      ...(ddistances ? [by('distance', 1, { ddistances })] : []),
    ];
  },
};
