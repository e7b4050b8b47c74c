// Compiles kernels with a real GPU's compiler. A process loads its Vulkan driver once, so this takes one of its own.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Loop, Resources } from '../bench/inspect/listing';
import type { Selection, Subject } from '../bench/inspect/subjects';
import { TARGETS, type TargetName } from '../bench/inspect/targets';
import { InputError, RunError } from '../errors';
import type { Settings } from '../gpu/template';
import { counted } from '../numbers';
import { forkOptions, type Mesa } from './mesa';
import type { Note } from './note';
import { packagePath } from './paths';

export interface Job extends Selection {
  target: TargetName;
  /** WGSL files, in place of benchmarks. */
  files?: string[];
  settings: Settings;
  /** Only compiles, which is several times faster than having the code printed. */
  check?: boolean;
  /** An empty folder for the child's own use. */
  scratch: string;
}

export interface Inspected {
  result: Pick<Subject, 'name' | 'precision' | 'variant' | 'kernel' | 'settings'> & Resources & { loop: Loop | null };
  machineCode: string;
}

export type Message =
  Inspected | { driver: string; count: number } | { compiling: string } | { error: string; input: boolean };

export async function inspect(mesa: Mesa, job: Omit<Job, 'scratch'>, note: Note) {
  const { driver, shim, env, compiler } = TARGETS[job.target];
  const options = forkOptions(mesa, driver, shim);
  const scratch = await mkdtemp(join(tmpdir(), 'versus-inspect-'));
  const child = fork(packagePath('dist', 'inspect.js'), {
    ...options,
    // A shader from the cache would not be printed.
    env: { ...options.env, ...env, ...(!job.check && compiler.printing), MESA_SHADER_CACHE_DISABLE: 'true' },
    stdio: ['ignore', 'ignore', process.env.VERSUS_DEBUG ? 'inherit' : 'ignore', 'ipc'],
  });
  const report = { driver: '', count: 0, inspected: [] as Inspected[] };
  let doing = 'starting';
  let failure: Error | undefined;
  child.on('message', (message: Message) => {
    if ('result' in message) report.inspected.push(message);
    else if ('compiling' in message) doing = `compiling ${message.compiling}`;
    else if ('error' in message) failure = new (message.input ? InputError : RunError)(message.error);
    else {
      Object.assign(report, message);
      note(`Compiling ${counted(message.count, 'pipeline')} for ${job.target}, with ${message.driver}.`);
    }
  });
  child.send({ ...job, scratch });
  const [code, signal] = await once(child, 'close').finally(() => rm(scratch, { recursive: true }));
  if (failure) throw failure;
  if (code !== 0)
    throw new RunError(`Mesa's driver ended with ${signal ?? code} while ${doing}. VERSUS_DEBUG=1 shows its output.`);
  return report;
}
