// The environment variables of the hub's Python client.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { userCache } from './paths';

const { env } = process;

/** A shell leaves `~` and `$NAME` as they are in quotes, a Dockerfile or a .env file. */
const expanded = (path: string) =>
  path
    .replace(/^~(?=$|[/\\])/, homedir)
    .replace(/\$(\w+)|\$\{(\w+)\}/g, (written, bare, braced) => env[bare ?? braced] ?? written);

const isOn = (value = '') => /^(1|true|yes|on)$/i.test(value);
const home = () => env.HF_HOME || join(userCache(), 'huggingface');

export const readIfThere = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined);

export const hubCache = (): string => expanded(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home(), 'hub'));
export const hubEndpoint = (): string => (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
export const isOffline = (): boolean => isOn(env.HF_HUB_OFFLINE || env.TRANSFORMERS_OFFLINE);
export const avoidsLinks = (): boolean => isOn(env.HF_HUB_DISABLE_SYMLINKS);

export function hubHeaders(): Record<string, string> {
  const stored = () => readIfThere(expanded(env.HF_TOKEN_PATH || join(home(), 'token')));
  const token =
    !isOn(env.HF_HUB_DISABLE_IMPLICIT_TOKEN) && ((env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN)?.trim() || stored());
  // Uncompressed, so that the stated size is the file's.
  return { 'accept-encoding': 'identity', ...(token && { authorization: `Bearer ${token}` }) };
}
