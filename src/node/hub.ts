// Models from the Hugging Face hub, in the cache that its Python client uses. Nothing is written there that the client would
// not write. A cached file is used without asking the network, and every file of a model comes from one commit.

import { existsSync, statSync } from 'node:fs';
import { copyFile, symlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { check, FUNCTION, TEXT } from '../arguments';
import { InputError, RunError } from '../errors';
import type { Folder } from '../formats/files';
import { diskStore, findFile, replaceAtomically, writeAtomically } from './disk';
import { download, request } from './download';
import { avoidsLinks, hubCache, hubEndpoint, hubHeaders, isOffline, readIfThere } from './hub-settings';
import type { Note } from './note';

// All of these become paths.
const HUB_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;
const REVISION = /^\w[\w.-]*(\/\w[\w.-]*)*$/;
const COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const ETAG = /^(?:W\/)?"?([\w-]+)"?$/;

/** Few models have these, and a cache may not say so. As in transformers, one that cannot be asked for counts as absent. */
const RARE_FILES = /^((adapter_config|added_tokens|generation_config|special_tokens_map)\.json|chat_template\.jinja)$/;
const RARE_TIMEOUT_MS = 10_000;

/** What the hub says of a file. A move within the hub is followed; a redirect to the storage behind it is not. */
async function describe(url: string, rare: boolean, moves = 0): Promise<Response> {
  const signal = rare ? AbortSignal.timeout(RARE_TIMEOUT_MS) : undefined;
  const init = { method: 'HEAD', redirect: 'manual', headers: hubHeaders(), signal } as const;
  const response = await request(url, init, async (answer) => answer, rare ? 1 : undefined);
  const next = new URL(response.headers.get('location') ?? url, url);
  const moved = next.href !== url && next.origin === new URL(url).origin && !response.headers.has('x-linked-etag');
  return moved && moves < 5 ? describe(next.href, rare, moves + 1) : response;
}

/** Windows allows links only to some users. */
const link = (blob: string, path: string) =>
  replaceAtomically(
    path,
    (temporary) =>
      avoidsLinks()
        ? copyFile(blob, temporary)
        : symlink(relative(dirname(path), blob), temporary).catch(() => copyFile(blob, temporary)),
    '.tmp',
  );

function hubFolder(id: string, revision: string, note: Note): Folder {
  if (!REVISION.test(revision) || revision.includes('..'))
    throw new InputError(`"${revision}" is not a branch, a tag or a commit of ${id}.`);
  const name = revision === 'main' ? id : `${id}@${revision}`;
  const repository = join(hubCache(), `models--${id.replace('/', '--')}`);
  const ref = join(repository, 'refs', revision);
  let commit = [revision, readIfThere(ref)].find((text) => COMMIT.test(text ?? ''));
  const cached = (kind: 'snapshots' | '.no_exist', file: string) => join(repository, kind, commit ?? '-', file);
  const notFound = (why: string) => new InputError(`"${name}" is not a folder, and ${why}`);
  /** Files that the hub did not give, in a way that proves nothing for later. */
  const missed = new Set<string>();
  let unreachable = false;

  async function adopt(stated: string): Promise<void> {
    if (commit) return;
    commit = stated;
    await writeAtomically(ref, commit, '.tmp');
  }

  async function fetchFile(file: string, rare: boolean): Promise<void> {
    const url = () => `${hubEndpoint()}/${id}/resolve/${commit ?? encodeURIComponent(revision)}/${file}`;
    const { status, headers } = await describe(url(), rare);
    const [stated] = COMMIT.exec(headers.get('x-repo-commit') ?? '') ?? [];
    if (stated && commit && stated !== commit)
      throw notFound(`the hub gave the commit ${stated} in place of ${commit}.`);
    if (stated && headers.get('x-error-code') === 'EntryNotFound') {
      await adopt(stated);
      // A cache that is read-only can still be used.
      return writeAtomically(cached('.no_exist', file), '', '.tmp').catch(() => void missed.add(file));
    }
    // An adapter has no config.json, so nothing may be known of it yet.
    if (status === 404 && (file === 'config.json' || existsSync(cached('snapshots', '')))) return void missed.add(file);
    if (status >= 400)
      throw notFound(
        `the hub has no such model that you can read (HTTP ${status}). Check the id; a private or gated model needs HF_TOKEN.`,
      );

    const etag = ETAG.exec(headers.get('x-linked-etag') ?? headers.get('etag') ?? '')?.[1];
    if (!stated || !etag)
      throw new RunError(
        `${url()} was not answered by a model hub, but perhaps by a sign-in page. Check the network and HF_ENDPOINT.`,
      );
    await adopt(stated);
    const blob = join(repository, 'blobs', etag);
    if (!existsSync(blob)) {
      const size =
        Number(headers.get('x-linked-size') ?? (status === 200 ? headers.get('content-length') : 0)) || undefined;
      if (size && size > 2 ** 22) note(`Downloading ${id}/${file} (${Math.round(size / 2 ** 20)} MiB).`);
      const sha256 = /^[0-9a-f]{64}$/.test(etag) ? etag : undefined;
      await download(url(), blob, { size, sha256, ending: '.incomplete' }, hubHeaders());
    }
    await link(blob, cached('snapshots', file));
  }

  async function fetchRare(file: string): Promise<void> {
    const warm =
      existsSync(cached('snapshots', 'model.safetensors')) || existsSync(cached('snapshots', 'pytorch_model.bin'));
    if (unreachable) return;
    await fetchFile(file, warm).catch((error) => {
      if (!warm) throw error;
      if (!unreachable) note(`The hub could not be asked about ${name}, so it is used as it is in the cache.`);
      unreachable = true;
    });
  }

  return {
    name,
    origin: () => ({ path: id, revision: commit }),
    at: (other) => hubFolder(id, other, note),
    openModel: (other) => modelFolder(other, note),
    async open(file) {
      const known = missed.has(file) || existsSync(cached('snapshots', file)) || existsSync(cached('.no_exist', file));
      if (!known && !isOffline()) await (RARE_FILES.test(file) ? fetchRare(file) : fetchFile(file, false));
      if (isOffline() && !existsSync(cached('snapshots', '')))
        throw notFound('it is not in the cache. Unset HF_HUB_OFFLINE to download it.');
      return findFile(cached('snapshots', file));
    },
  };
}

/** `model` is a folder in Hugging Face layout or, if there is no such folder, a hub id, perhaps with `@revision`. */
export function modelFolder(model: string, note: Note = () => {}): Folder {
  check('modelFolder', 'the model', model, TEXT);
  check('modelFolder', 'the second argument', note, FUNCTION);
  const stats = existsSync(model) ? statSync(model) : undefined;
  if (stats?.isDirectory()) return { ...diskStore(model), openModel: (other) => modelFolder(other, note) };
  if (stats) throw new InputError(`${model} is a file. Give the folder that holds config.json.`);
  const [, id, revision = 'main'] = /^([^@]*)(?:@(.*))?$/s.exec(model) ?? [];
  if (!HUB_ID.test(id) || /--|\.\./.test(id))
    throw new InputError(`"${model}" is neither a folder nor a hub id such as FacebookAI/roberta-base.`);
  return hubFolder(id, revision, note);
}
