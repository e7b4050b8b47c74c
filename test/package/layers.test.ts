// Imports run one way, and only the last two layers use Node.

import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';

const LAYERS = [
  'gpu',
  'autograd',
  'ops',
  'nn',
  'formats',
  'text',
  'models',
  'train',
  'tasks',
  'data',
  'analyze bench papers verify',
  'browser',
  'node',
  'index',
  'cli',
];
const folderOf = (module) => module.split('/')[0];
/** The few files beside the folders come before them all. */
const rankOf = (module) => LAYERS.findIndex((layer) => layer.split(' ').includes(folderOf(module)));

const modules = new Map(
  readdirSync('src', { recursive: true })
    .filter((file) => /(?<!\.d)\.ts$/.test(file))
    .map((file) => {
      const name = file.replaceAll('\\', '/').slice(0, -3);
      const found = [
        ...readFileSync(`src/${file}`, 'utf8').matchAll(
          /^(?:import|export)(?: [^;]*?from)? '(.+?)'|\bimport\('(.+?)'\)/gms,
        ),
      ];
      const resolved = (path) => (path.startsWith('.') ? posix.join(posix.dirname(name), path) : `package:${path}`);
      return [name, found.map(([, path, dynamic]) => ({ to: resolved(path ?? dynamic) }))];
    }),
);
const edges = [...modules].flatMap(([from, imports]) => imports.map((edge) => ({ from, ...edge })));

test('no module imports from a later layer', () => {
  assert.ok(edges.length > 500);
  assert.equal(
    [...modules.keys()].filter((name) => name.includes('/') && rankOf(name) < 0),
    [],
  );
  assert.equal(
    edges.filter(({ from, to }) => modules.has(to) && rankOf(to) > rankOf(from)),
    [],
  );
});

test('the folders of one layer import none of each other', () =>
  assert.equal(
    edges.filter(({ from, to }) => rankOf(from) >= 0 && rankOf(to) === rankOf(from) && folderOf(to) !== folderOf(from)),
    [],
  ));

test('only node/ and cli/ use Node', () =>
  assert.equal(
    edges.filter(({ from, to }) => /^package:(node:|webgpu|koffi|commander)/.test(to) && rankOf(from) < rankOf('node')),
    [],
  ));

test('there is no cycle, even of types', () => {
  const cleared = new Set();
  const visit = (name, path) => {
    assert.not.ok(path.includes(name), [...path, name].join(' > '));
    if (cleared.has(name)) return;
    for (const { to } of modules.get(name) ?? []) visit(to, [...path, name]);
    cleared.add(name);
  };
  for (const name of modules.keys()) visit(name, []);
});

test.run();
