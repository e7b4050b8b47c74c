import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readPytorch } from '../../src/formats/pytorch';
import { readWeights } from '../../src/formats/weights';
import { assertRejects } from '../support/assert';
import { entriesOf, safetensorsOf } from '../support/files';
import { memoryStore } from '../support/suite';

const fixture = (name) => readFileSync(`test/fixtures/${name}`);
const contents = async ({ tensors }) =>
  Object.fromEntries(
    await Promise.all(
      [...tensors].map(async ([name, { shape, dtype, read }]) => [name, { shape, dtype, values: [...(await read())] }]),
    ),
  );
const read = async (bytes) => contents(await readPytorch(sourceOf('pytorch_model.bin', bytes)));
const folder = (files) =>
  memoryStore(new Map(Object.entries(files).map(([name, content]) => [name, Buffer.from(content)])));
const expected = await contents(await readWeights(folder({ 'model.safetensors': fixture('same.safetensors') })));

for (const name of ['zip.bin', 'legacy.bin', 'protocol-4.bin']) {
  const bytes = fixture(name);
  test(`${name}: every tensor, with its type, offset and strides`, async () =>
    assert.equal(await read(bytes), expected));

  test(`${name}: a truncated file is refused`, async () => {
    for (const length of [0, 1, 40, 700, bytes.length - 1])
      await assertRejects(() => readPytorch(sourceOf(name, bytes.subarray(0, length))), /\.bin/, InputError);
  });

  test(`${name}: a changed byte gives values or an input error, never anything else`, () =>
    fc.assert(
      fc.asyncProperty(fc.nat(bytes.length - 1), fc.nat(255), (at, byte) =>
        read(Uint8Array.from(bytes).with(at, byte)).then(Boolean, (error) => error instanceof InputError),
      ),
      { seed: 1, numRuns: 500 },
    ));
}

test('a pickle that names anything but a tensor constructor is refused', async () => {
  const pickles = [
    '\x80\x02cposix\nsystem\nU\x04true\x85R.',
    '\x80\x04\x8c\x08builtins\x8c\x04eval\x93.',
    '\x80\x02cconstructor\nconstructor\n.',
  ];
  for (const pickle of pickles)
    await assertRejects(
      () => read(Buffer.from(pickle, 'latin1')),
      /it uses \w+\.\w+, which is not a tensor constructor/,
      InputError,
    );
});

test('weights in shards of either format, and safetensors before a pickle', async () => {
  const entries = await entriesOf('weights/reference/bert/model.safetensors');
  const weight_map = Object.fromEntries(entries.map(({ name }, i) => [name, `part-${i % 2}.safetensors`]));
  const parts = Object.fromEntries(
    [0, 1].map((part) => [`part-${part}.safetensors`, safetensorsOf(entries.filter((_, i) => i % 2 === part))]),
  );
  const sharded = folder({
    'model.safetensors.index.json': JSON.stringify({ weight_map }),
    ...parts,
    'pytorch_model.bin': 'unread',
  });
  assert.equal(
    await contents(await readWeights(sharded)),
    await contents(await readWeights(folder({ 'model.safetensors': safetensorsOf(entries) }))),
  );

  const index = (map) => ({
    'pytorch_model.bin.index.json': JSON.stringify({ weight_map: map }),
    'a.bin': fixture('zip.bin'),
    'b.bin': fixture('legacy.bin'),
  });
  assert.equal(await contents(await readWeights(folder(index({ bias: 'a.bin', half: 'b.bin' })))), {
    bias: expected.bias,
    half: expected.half,
  });
  await assertRejects(() => readWeights(folder(index({ bias: 'c.bin' }))), /has no c\.bin/, InputError);
  await assertRejects(() => readWeights(folder(index({ bias: '../a.bin' }))), /same folder/, InputError);
  await assertRejects(() => readWeights(folder({})), /no model\.safetensors or pytorch_model\.bin/, InputError);
});

test.run();
