// A file that says which process is writing a run or a result.

import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { InputError } from '../errors';
import { codeOf } from './disk';
import { isAlive } from './temporary';

/** A holder on another host cannot be asked, and after a requeue it is this job's own earlier life. */
function isRunningHere(holder: string): boolean {
  const [host, pid] = holder.split(' ');
  return host === hostname() && Number(pid) > 0 && Number(pid) !== process.pid && isAlive(Number(pid));
}

/** Creates the file at `path`, unless a live process holds it. `name` is what that guards. */
export function lock(path: string, name: string): void {
  const holder = existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  const busy = (who: string) =>
    new InputError(
      `${name} is in use by ${who}. Stop that run, or choose another --out. If that is no run, delete ${path}.`,
    );
  if (holder && isRunningHere(holder)) throw busy(`process ${holder.split(' ')[1]}`);
  if (holder !== undefined) rmSync(path, { force: true });
  try {
    writeFileSync(path, `${hostname()} ${process.pid}`, { flag: 'wx' });
  } catch (error) {
    throw codeOf(error) === 'EEXIST' ? busy('another process') : error;
  }
}
