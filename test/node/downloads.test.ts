// The hub and the data sets, against servers on loopback.

import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError, RunError } from '../../src/errors';
import { readText } from '../../src/formats/files';
import { openCheckpoint } from '../../src/models/checkpoint';
import { openDataset, openPinned } from '../../src/node/datasets';
import { modelFolder } from '../../src/node/hub';
import { ensureLavapipe } from '../../src/node/lavapipe';
import { temporaryPath } from '../../src/node/temporary';
import { assertRejects } from '../support/assert';
import { fileWith } from '../support/command';
import { withServer } from '../support/server';
import { newFolder, tinyPath, withFields } from '../support/suite';

const BODY = 'the whole file';
const SHA256 = createHash('sha256').update(BODY).digest('hex');
const COMMIT = 'c'.repeat(40);
const FILE_HEADERS = { etag: `"${SHA256}"`, 'x-repo-commit': COMMIT, 'content-length': BODY.length };

const ABSENT = { 'x-error-code': 'EntryNotFound', 'x-repo-commit': COMMIT };

const serve = (request, response) =>
  request.url.endsWith('/a') ? response.writeHead(200, FILE_HEADERS).end(BODY) : response.writeHead(404, ABSENT).end();
const fetchText = async (file = 'a') => readText(await modelFolder('org/model').open(file));
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => !entry.isDirectory());

function withHub(answer, work) {
  const HF_HOME = newFolder();
  return withServer(answer, (HF_ENDPOINT, requests) =>
    withFields(
      process.env,
      { HF_ENDPOINT, HF_HOME, HF_TOKEN: 'secret', HF_HUB_CACHE: undefined, HF_HUB_OFFLINE: undefined },
      () => work(requests, HF_HOME),
    ),
  );
}

test('a file lands in the standard cache, later ones come from the same commit, and nothing is asked twice', () =>
  withHub(serve, async (requests, home) => {
    for (const _ of [1, 2]) {
      assert.is(await fetchText(), BODY);
      assert.is(await modelFolder('org/model').open('b'), undefined);
    }
    assert.equal(
      requests.map(({ method, url }) => `${method} ${url}`),
      ['HEAD /org/model/resolve/main/a', `GET /org/model/resolve/${COMMIT}/a`, `HEAD /org/model/resolve/${COMMIT}/b`],
    );
    for (const [path, content] of [
      [`snapshots/${COMMIT}/a`, BODY],
      [`blobs/${SHA256}`, BODY],
      ['refs/main', COMMIT],
    ]) {
      assert.is(readFileSync(join(home, 'hub/models--org--model', path), 'utf8'), content);
    }
  }));

test('the token goes to the hub, and not to the storage that it redirects to', () =>
  withServer(serve, (storage, atStorage) =>
    withHub(
      (_, response) =>
        response
          .writeHead(302, {
            location: `${storage}/a`,
            'x-linked-etag': SHA256,
            'x-linked-size': BODY.length,
            'x-repo-commit': COMMIT,
          })
          .end(),
      async (atHub) => {
        assert.is(await fetchText(), BODY);
        assert.equal(
          [atHub, atStorage].map((requests) => requests.map(({ headers }) => headers.authorization)),
          [['Bearer secret', 'Bearer secret'], [undefined]],
        );
      },
    ),
  ));

test('a renamed model is followed', () =>
  withHub(
    (request, response) =>
      request.url.startsWith('/org')
        ? response.writeHead(307, { location: request.url.replace('org', 'new') }).end()
        : serve(request, response),
    async () => assert.is(await fetchText(), BODY),
  ));

test('a busy hub and a cut download are retried', () =>
  withHub(
    (request, response, { length }) => {
      if (length < 2) response.writeHead([429, 503][length], { 'retry-after': 0 }).end();
      else if (length === 3) response.writeHead(200, FILE_HEADERS).write('the wh', () => response.destroy());
      else serve(request, response);
    },
    async (requests) => assert.equal([await fetchText(), requests.length], [BODY, 5]),
  ));

test('a download that is always corrupt leaves no file', () =>
  withHub(
    (_, response) => response.writeHead(200, FILE_HEADERS).end(BODY.toUpperCase()),
    async (_, home) => {
      await assertRejects(fetchText, /Could not download .*SHA-256/, RunError);
      assert.equal(
        filesIn(home).map(({ name }) => name),
        ['main'],
      );
    },
  ));

test('a wrong id, a path and an uncached model offline are input errors', async () => {
  for (const status of [401, 403, 404]) {
    await withHub(
      (_, response) => response.writeHead(status).end(),
      () => assertRejects(fetchText, /"org\/model" is not a folder, and the hub has no such model/, InputError),
    );
  }
  for (const model of ['./missing', '/missing', 'a/b/c', 'a/..b', ''])
    assert.throws(() => modelFolder(model), /neither a folder nor a hub id/);
  await withHub(serve, async (requests) => {
    await withFields(process.env, { HF_HUB_OFFLINE: '1' }, () =>
      assertRejects(fetchText, /not in the cache/, InputError),
    );
    assert.is(requests.length, 0);
  });
});

test('a bare 404 or a sign-in page leaves nothing in the cache, so a healthy hub then works', async () => {
  const page = (_, response) =>
    response.writeHead(200, { 'content-type': 'text/html', etag: '"1"' }).end('Please sign in');
  const weak = { ...FILE_HEADERS, etag: '"abc"' };
  for (const [fault, kept] of [
    [(_, response) => response.writeHead(404).end(), []],
    [page, []],
    [
      (request, response) =>
        request.method === 'HEAD' ? response.writeHead(200, weak).end() : page(request, response),
      ['main'],
    ],
  ]) {
    let healthy = false;
    await withHub(
      (...exchange) => (healthy ? serve : fault)(...exchange),
      async (_, home) => {
        await assertRejects(fetchText, /no such model|sign.in/i);
        assert.equal(
          filesIn(home).map(({ name }) => name),
          kept,
        );
        healthy = true;
        assert.is(await fetchText(), BODY);
        healthy = false;
        await modelFolder('org/model')
          .open('b')
          .catch(() => {});
        assert.not.ok(filesIn(home).some(({ name }) => name === 'b'));
      },
    );
  }
});

test('a revision, a token file and ~ are honoured', () =>
  withHub(serve, async (requests, HOME) => {
    writeFileSync(join(HOME, 'my-token'), 'from-file\n');
    await withFields(
      process.env,
      { HOME, HF_HOME: '~/hf', HF_TOKEN: undefined, HF_TOKEN_PATH: '$HOME/my-token' },
      async () => {
        for (const revision of ['refs/pr/1', COMMIT])
          assert.is(await readText(await modelFolder(`org/model@${revision}`).open('a')), BODY);
      },
    );
    assert.equal(
      [requests.length, requests[0].url, requests[0].headers.authorization],
      [2, '/org/model/resolve/refs%2Fpr%2F1/a', 'Bearer from-file'],
    );
    assert.is(readFileSync(join(HOME, 'hf/hub/models--org--model/refs/refs/pr/1'), 'utf8'), COMMIT);
    assert.throws(() => modelFolder('org/model@a/../b'), /not a branch/);
  }));

test('requests go through the proxy, unless no_proxy names the host', () =>
  withServer(serve, (proxy, atProxy) =>
    withHub(serve, (atHub) =>
      withFields(
        process.env,
        { http_proxy: undefined, no_proxy: undefined, NO_PROXY: undefined, HTTP_PROXY: proxy.replace('http://', '') },
        async () => {
          assert.is(await fetchText(), BODY);
          assert.equal([atProxy[0].url, atHub.length], [`${process.env.HF_ENDPOINT}/org/model/resolve/main/a`, 0]);
          await withFields(process.env, { no_proxy: '127.0.0.1' }, () => modelFolder('org/model').open('b'));
          assert.equal([atProxy.length, atHub.length], [2, 1]);
        },
      ),
    ),
  ));

test("what a killed download left is removed, but not a live one's or Python's, and a copy is whole", () =>
  withHub(serve, async (_, home) => {
    const blob = join(home, 'hub/models--org--model/blobs', SHA256);
    mkdirSync(dirname(blob), { recursive: true });
    const live = temporaryPath(blob, '.incomplete');
    const dead = live.replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ['--version']).pid}-`);
    for (const path of [live, dead, `${blob}.incomplete`]) writeFileSync(path, 'the wh');
    await withFields(process.env, { HF_HUB_DISABLE_SYMLINKS: '1' }, async () => assert.is(await fetchText(), BODY));
    assert.equal([live, dead, `${blob}.incomplete`].map(existsSync), [true, false, true]);
    assert.equal(
      filesIn(join(blob, '../../snapshots')).map((entry) => [entry.name, entry.isFile()]),
      [['a', true]],
    );
  }));

test("an adapter's base is fetched at its saved revision, though main has moved", async () => {
  const [old, run] = ['d'.repeat(40), newFolder()];
  const hub = (request, response) => {
    const [revision, file] = request.url.split('/').slice(-2);
    const commit = revision === 'main' ? COMMIT : revision;
    const path = join(tinyPath(commit === old ? 'roberta' : 'bert'), file);
    if (!existsSync(path)) return response.writeHead(404, { ...ABSENT, 'x-repo-commit': commit }).end();
    response
      .writeHead(200, { etag: `${commit}-${file.replace('.', '-')}`, 'x-repo-commit': commit })
      .end(readFileSync(path));
  };
  cpSync('test/fixtures/runs/lora', run, { recursive: true });
  const config = JSON.parse(readFileSync(join(run, 'adapter_config.json')));
  writeFileSync(
    join(run, 'adapter_config.json'),
    JSON.stringify({ ...config, base_model_name_or_path: 'org/model', revision: old }),
  );
  await withHub(hub, async () => {
    assert.is((await openCheckpoint(modelFolder('org/model'))).config.model_type, 'bert');
    assert.is((await openCheckpoint(modelFolder(run))).config.model_type, 'roberta');
  });
});

test('a cache folder that cannot be written is named by its variable', () =>
  withFields(process.env, { VERSUS_CACHE_DIR: join(fileWith(''), 'cache') }, () =>
    assertRejects(ensureLavapipe, /Set VERSUS_CACHE_DIR/, RunError),
  ));

const quiet = () => {};

test('a data set is checked, cached, and fetched again if the cache is damaged', () =>
  withServer(serve, (url, requests) =>
    withFields(process.env, { VERSUS_CACHE_DIR: newFolder(), VERSUS_DATA_DIR: undefined }, async () => {
      const file = { url: `${url}/a`, path: 'set/a.csv', sha256: SHA256 };
      const { name } = await openPinned(file, quiet);
      assert.equal([await readText(await openPinned(file, quiet)), requests.length], [BODY, 1]);
      writeFileSync(name, 'damaged');
      assert.equal([await readText(await openPinned(file, quiet)), requests.length], [BODY, 2]);
      await assertRejects(() => openPinned({ ...file, path: 'set/b.csv', sha256: '0' }, quiet), /SHA-256/, RunError);
      assert.is(filesIn(process.env.VERSUS_CACHE_DIR).length, 1);
    }),
  ));

test('VERSUS_DATA_DIR replaces the download, and is checked too', () =>
  withFields(process.env, { VERSUS_DATA_DIR: newFolder() }, async () => {
    await assertRejects(() => openDataset('camera', 'test'), /has no cort-release\/Kessler_all_test\.csv/, InputError);
    mkdirSync(join(process.env.VERSUS_DATA_DIR, 'cort-release'));
    writeFileSync(join(process.env.VERSUS_DATA_DIR, 'cort-release/Comdata_test.csv'), BODY);
    await assertRejects(() => openDataset('compsent-19', 'test'), /not the published file/, InputError);
    assert.is(await readText(await openPinned({ path: 'cort-release/Comdata_test.csv', sha256: SHA256 }, quiet)), BODY);
    await assertRejects(() => openDataset('cameras', 'test'), /no data set "cameras"/, InputError);
  }));

test.run();
