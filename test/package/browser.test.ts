// The example page in headless Chromium, if there is one. CHROMIUM names another program.

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { withServer } from '../support/server';
import { newFolder } from '../support/suite';

const chromium = process.env.CHROMIUM ?? 'chromium';
const REPORTER = `<script>
  const log = document.getElementById('log');
  new MutationObserver(() => /Done|Failed/.test(log.textContent) && fetch('/log', { method: 'POST', body: log.textContent })).observe(log, { childList: true });
  onerror = (message) => log.append('Failed: ' + message);
</script>`;

(spawnSync(chromium, ['--version']).status === 0 ? test : test.skip)(
  'it verifies, trains and times matmul',
  async () => {
    let report = (_) => {};
    const reported = new Promise((resolve) => {
      report = resolve;
    });
    const serve = async (request, response) => {
      const path = `.${new URL(request.url, 'http://host').pathname}`;
      if (request.method === 'POST') report(await text(request));
      if (!existsSync(path)) return response.writeHead(404).end();
      response.setHeader('content-type', path.endsWith('.html') ? 'text/html' : 'text/javascript');
      response.end(path.endsWith('.html') ? readFileSync(path) + REPORTER : readFileSync(path));
    };
    const log = await withServer(serve, async (origin) => {
      const flags = [
        '--headless',
        '--no-sandbox',
        '--enable-unsafe-webgpu',
        '--disable-dev-shm-usage',
        '--disable-background-networking',
        `--user-data-dir=${newFolder()}`,
      ];
      const browser = spawn(chromium, [...flags, `${origin}/docs/example/index.html`], {
        stdio: 'ignore',
        timeout: 240_000,
      });
      const closed = once(browser, 'close').then(() => 'Chromium ended first.');
      const outcome = await Promise.race([reported, closed]);
      browser.kill();
      await closed;
      return outcome;
    });
    assert.match(
      log,
      /\d+ tensors match PyTorch's\.\n.*\n.*\n(matmul\.\w+ 256x256x256: [\d.e+]+ GFLOP\/s\n){3}Done/,
      log,
    );
    const [first, second] = log.match(/(?<=loss )\S+/g).map(Number);
    assert.ok(second < first, log);
  },
);

test.run();
