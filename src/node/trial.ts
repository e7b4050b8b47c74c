// Tensor cores need experimental features of Dawn that can give wrong results or crash. So they are tried once per
// adapter, driver and kernel source, in a process of their own, and the verdict is cached.

import { type ExecFileException, execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Verdict } from '../bench/trial';
import { findingAbout } from './findings';
import type { Note } from './note';
import { cachePath, packagePath } from './paths';

const UNSOUND = { sound: false, speedup: 0 };

/** The signals of a process's own faults. Any other came from outside, and says nothing about the adapter. */
const CRASHES = ['SIGSEGV', 'SIGBUS', 'SIGILL', 'SIGFPE', 'SIGTRAP', 'SIGABRT'];
/** Windows ends a process that crashed with a status from here up. */
const FIRST_EXCEPTION_STATUS = 0xc0000000;

/** Gives the reason instead if the trial ended with no verdict, as when the GPU was busy or full. */
async function runTrial(name: string, timeout: number): Promise<Verdict | string> {
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [packagePath('dist', 'trial.js'), name], {
      timeout,
    });
    // A driver may print too.
    return Verdict.parse(JSON.parse(stdout.match(/^\{"sound".*/m)?.[0] ?? ''));
  } catch (error) {
    const { signal, code, killed, stderr, message } = error as ExecFileException;
    if (killed) return 'it ran out of time';
    const ending = `the trial ended with ${signal ?? code}`;
    if (CRASHES.includes(String(signal)) || Number(code) >= FIRST_EXCEPTION_STATUS)
      return { ...UNSOUND, fault: ending };
    return signal
      ? ending
      : String(stderr || message)
          .trim()
          .split('\n')[0];
  }
}

export async function tryTensorCores(
  name: string,
  driver: string,
  note: Note,
  { folder = cachePath('trials'), timeoutMs = 180_000 } = {},
): Promise<Verdict> {
  const finding = findingAbout(name, driver, Verdict, folder);
  const cached = await finding.read();
  if (cached) return cached;
  const verdict = await runTrial(name, timeoutMs);
  if (typeof verdict === 'string') {
    note(`Tensor cores could not be checked on ${name} (${verdict}), so the portable kernels are used this time.`);
    return UNSOUND;
  }
  if (!verdict.sound)
    note(
      `Tensor cores failed their check on ${name} (${verdict.fault}), so the portable kernels are used. To try again, delete ${folder}.`,
    );
  // With a read-only cache, the trial is simply repeated next time.
  await finding.write(verdict).catch(() => {});
  return verdict;
}
