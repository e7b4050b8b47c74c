// Dawn's binding polls for results without pause, which takes a whole core. These waits rest between its polls.

import type { Wait } from '../gpu/device';

const LONGEST_REST_MS = 20;
const sleeper = new Int32Array(new SharedArrayBuffer(4));

/** `restAfter` gives the pause before the next poll from the time waited so far, both in milliseconds. */
const resting =
  (restAfter: (waited: number) => number): Wait =>
  async (pending) => {
    let settled = false;
    const settle = () => {
      settled = true;
    };
    pending.then(settle, settle);
    for (const start = performance.now(); ;) {
      await new Promise(setImmediate);
      if (settled) return pending;
      const rest = Math.min(restAfter(performance.now() - start), LONGEST_REST_MS);
      if (rest) Atomics.wait(sleeper, 0, 0, rest);
    }
  };

/** A CPU driver needs the core, so its wait rests from the start. */
export const cpuRest = (waited: number): number => Math.max(Math.min(0.05 + waited / 6, 1), waited / 200);

/** Windows cannot sleep for less than a tick of 16 ms. */
const SPIN_MS = process.platform === 'win32' ? 200 : 5;

/** A short wait for a GPU never rests, and a long one ends at most a hundredth late. */
export const gpuRest = (waited: number): number => (waited < SPIN_MS ? 0 : waited / 100);

export const waitFor = ({ cpu }: { cpu: boolean }): Wait => resting(cpu ? cpuRest : gpuRest);
