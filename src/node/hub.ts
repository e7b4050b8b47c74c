// Models from the Hugging Face hub, in the cache that its Python client uses. A cached file is used without asking the
// network, and every file of a model comes from one commit.

import { existsSync, readFileSync, statSync } from 'node:fs';
import { copyFile, mkdir, symlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { InputError } from '../errors';
import type { Folder } from '../formats/files';
import { codeOf, diskStore, findFile, writeAtomically } from './disk';
import { download, request } from './download';
import type { Note } from './note';
import { userCache } from './paths';

const HUB_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;

const hubHome = () => process.env.HF_HOME || join(userCache(), 'huggingface');
const readIfThere = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined);
const isOffline = () => /^(1|true|yes|on)$/i.test(process.env.HF_HUB_OFFLINE ?? '');

function requestHeaders(): Record<string, string> {
  const token = process.env.HF_TOKEN || readIfThere(join(hubHome(), 'token'));
  // Uncompressed, so that the stated size is the file's.
  return { 'accept-encoding': 'identity', ...(token && { authorization: `Bearer ${token}` }) };
}

/** What the hub says of a file. A move within the hub is followed; a redirect to the storage behind it is not. */
async function describe(url: string, moves = 0): Promise<Response> {
  const response = await request(
    url,
    { method: 'HEAD', redirect: 'manual', headers: requestHeaders() },
    async (answer) => answer,
  );
  const next = new URL(response.headers.get('location') ?? url, url);
  const moved = next.href !== url && next.origin === new URL(url).origin && !response.headers.has('x-linked-etag');
  return moved && moves < 5 ? describe(next.href, moves + 1) : response;
}

async function link(blob: string, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  // Windows allows links only to some users.
  await symlink(relative(dirname(path), blob), path).catch((error) =>
    codeOf(error) === 'EEXIST' ? undefined : copyFile(blob, path),
  );
}

function hubFolder(id: string, note: Note): Folder {
  const repository = join(process.env.HF_HUB_CACHE || join(hubHome(), 'hub'), `models--${id.replace('/', '--')}`);
  const ref = join(repository, 'refs', 'main');
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  let commit = readIfThere(ref);
  const cached = (kind: 'snapshots' | '.no_exist', file: string) => join(repository, kind, commit ?? '-', file);
  const notFound = (why: string) => new InputError(`"${id}" is not a folder, and ${why}`);

  async function fetchFile(file: string): Promise<void> {
    const url = () => `${endpoint}/${id}/resolve/${commit ?? 'main'}/${file}`;
    const { status, headers } = await describe(url());
    if (status === 404 && commit) return writeAtomically(cached('.no_exist', file), '');
    if (status >= 400)
      throw notFound(
        `the hub has no such model that you can read (HTTP ${status}). Check the id; a private or gated model needs HF_TOKEN.`,
      );

    // These become paths, so nothing but a plain hash is taken from the server.
    const hashIn = (header: string) => /^(?:W\/)?"?([0-9a-f]{32,64})"?$/.exec(headers.get(header) ?? '')?.[1];
    const etag = hashIn('x-linked-etag') ?? hashIn('etag');
    if (!commit) {
      commit = hashIn('x-repo-commit') ?? 'main';
      await writeAtomically(ref, commit);
    }
    const path = cached('snapshots', file);
    const blob = etag ? join(repository, 'blobs', etag) : path;
    if (!existsSync(blob)) {
      const size =
        Number(headers.get('x-linked-size') ?? (status === 200 ? headers.get('content-length') : 0)) || undefined;
      if (size && size > 2 ** 22) note(`Downloading ${id}/${file} (${Math.round(size / 2 ** 20)} MiB).`);
      await download(url(), blob, { size, sha256: etag?.length === 64 ? etag : undefined }, requestHeaders());
    }
    if (etag) await link(blob, path);
  }

  return {
    name: id,
    origin: () => ({ path: id, revision: commit }),
    async open(file) {
      const known = existsSync(cached('snapshots', file)) || existsSync(cached('.no_exist', file));
      if (!known && !isOffline()) await fetchFile(file);
      if (!commit) throw notFound('it is not in the cache. Unset HF_HUB_OFFLINE to download it.');
      return findFile(cached('snapshots', file));
    },
  };
}

/** `model` is a folder in Hugging Face layout or, if there is no such folder, a hub id. */
export function modelFolder(model: string, note: Note = () => {}): Folder {
  const stats = statSync(model, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return diskStore(model);
  if (stats) throw new InputError(`${model} is a file. Give the folder that holds config.json.`);
  if (!HUB_ID.test(model) || /--|\.\./.test(model))
    throw new InputError(`"${model}" is neither a folder nor a hub id such as FacebookAI/roberta-base.`);
  return hubFolder(model, note);
}
