// Runs the hottest elementwise kernels on whole registers under lavapipe. kernels/cpu/lanes.wgsl says how.

import { TENSOR_DECLARATION } from '../../gpu/declare';
import { derivedKernels } from '../../gpu/pipelines';
import { type Launch, launchSpans, mapTensors, present, type Tensors } from '../launch';
import { panel } from './panel';

/** The values that a workgroup takes, and the most workgroups in a dispatch. */
const [RUN, MOST_RUNS] = [128, 2 ** 15];

function derive(source: string): string {
  const lines = source.split('\n');
  const tensors = lines.map((line) => TENSOR_DECLARATION.exec(line));
  const names = (written: boolean) =>
    tensors.flatMap((found) => (found && Boolean(found[1]) === written ? found[2] : []));
  const body = lines.map((line, i) => (tensors[i] ? '' : line.replace('common/elementwise', 'cpu/elementwise')));
  return `#let [READ, WRITTEN] = [{ ${names(false)} }, { ${names(true)} }]\n${body.join('\n')}`;
}

/** `kernel` must have no loop or branch. The launcher returns false for work that it cannot take. */
export function onWholeRegisters(kernel: string): (flat: Tensors, options: Launch) => boolean {
  const name = `cpu/${kernel}`;
  derivedKernels.set(name, { from: kernel, derive });
  return (flat, options) => {
    const [{ device, size, shape }] = present(Object.values(flat));
    const { matmul, tiles } = device.kernels;
    // The driver that the panel variant suits is the one that this does.
    if (matmul !== panel.name || size % RUN) return false;
    const runs = mapTensors(flat, (value) => value.view([size / RUN, RUN]));
    const settings = { LANES: tiles[matmul]?.LANES, RUN, VEC: 1 };
    launchSpans(name, runs, settings, { shape, ...options }, (groups) => ({ groups }), MOST_RUNS);
    return true;
  };
}
