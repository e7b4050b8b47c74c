// Tensor cores need experimental features of Dawn that can give wrong results or crash. So they are tried once per
// adapter, driver and kernel source, in a process of their own, and the verdict is cached.

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { z } from 'zod';
import { findingAbout } from './findings';
import type { Note } from './note';
import { cachePath, packagePath } from './paths';

const Verdict = z.object({
  /** Whether the adapter runs with the experimental features on, and tensor cores, if it has them, give right results. */
  sound: z.boolean(),
  /** How many times faster tensor cores are than the portable f32 kernel; 0 if there are none. */
  speedup: z.number(),
});
export type Verdict = z.output<typeof Verdict>;

async function runTrial(name: string, note: Note, folder: string): Promise<Verdict> {
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [packagePath('dist', 'trial.js'), name], {
      timeout: 180_000,
    });
    return Verdict.parse(JSON.parse(stdout));
  } catch (error) {
    const { signal, stderr = '' } = error as { signal?: string; stderr?: string };
    const cause = signal ? `the trial ended with ${signal}` : stderr.trim().split('\n')[0];
    note(
      `Tensor cores failed their check on ${name} (${cause}), so the portable kernels are used. To try again, delete ${folder}.`,
    );
    return { sound: false, speedup: 0 };
  }
}

export async function tryTensorCores(
  name: string,
  driver: string,
  note: Note,
  folder = cachePath('trials'),
): Promise<Verdict> {
  const finding = findingAbout(name, driver, Verdict, folder);
  const cached = await finding.read();
  if (cached) return cached;
  const verdict = await runTrial(name, note, folder);
  // With a read-only cache, the trial is simply repeated next time.
  await finding.write(verdict).catch(() => {});
  return verdict;
}
