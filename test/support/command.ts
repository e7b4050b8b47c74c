// Runs the built command as a user does.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import * as assert from 'uvu/assert';
import { newFolder } from './suite';

export function start(args, { env, cwd, input = '' } = {}) {
  const child = spawn(process.execPath, [resolve('dist/cli.js'), ...args], { cwd, env: { ...process.env, ...env } });
  child.stdin.end(input);
  const done = Promise.all([text(child.stdout), text(child.stderr).catch(() => ''), once(child, 'close')]).then(
    ([stdout, stderr, [code]]) => ({ stdout, stderr, code }),
  );
  return { child, done };
}

export async function versus(args, options) {
  const result = await start(args, options).done;
  assert.is(result.code, options?.code ?? 0, result.stderr);
  return result;
}

export const json = async (...args) => JSON.parse((await versus([...args, '--json'])).stdout);
export const jsonLines = (content) =>
  content
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

export function fileWith(content, name = 'rows.csv') {
  const path = join(newFolder(), name);
  writeFileSync(path, content, { mode: 0o755 });
  return path;
}

export async function assertRefused(args, message, env) {
  const { stdout, stderr } = await versus(args, { code: 2, env });
  assert.equal([stdout, stderr.trim().split('\n').length], ['', 1], stderr);
  assert.match(stderr, message);
}
