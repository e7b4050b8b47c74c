import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readSafetensors, writeSafetensors } from '../../src/formats/safetensors';
import { range } from '../../src/numbers';
import { assertRejects } from '../support/assert';
import { safetensorsOf } from '../support/files';
import { memoryStore } from '../support/suite';

const values = [1, -2, 0, 384, -0.15625, 2 ** -20];
const file = safetensorsOf([
  ...['F16', 'BF16', 'F32'].map((dtype) => ({ name: dtype, dtype, shape: [2, 3], values })),
  { name: 'I64', dtype: 'I64', shape: [2], values: [-100, 2 ** 40 + 1] },
]);
const read = (bytes) => readSafetensors(sourceOf('x.safetensors', bytes));

test('each type decodes exactly, at any alignment', async () => {
  const { tensors } = await read(file);
  for (const dtype of ['F16', 'BF16', 'F32']) assert.equal([...(await tensors.get(dtype).read())], values);
  assert.equal([...(await tensors.get('I64').read())], [-100, 2 ** 40 + 1]);
});

test('what is written reads back, with its metadata', async () => {
  const store = memoryStore();
  await store.write(
    'x',
    writeSafetensors(
      new Map([
        ['é', { shape: [3, 2], read: async () => values }],
        ['one', { shape: [], read: async () => [7] }],
      ]),
      { a: 'b' },
    ),
  );
  const { tensors, metadata } = await readSafetensors(await store.open('x'));
  assert.equal(
    [tensors.get('é').shape, [...(await tensors.get('é').read())], [...(await tensors.get('one').read())], metadata],
    [[3, 2], values, [7], { a: 'b' }],
  );
});

test('a file cut at any byte is refused when it is opened', async () => {
  for (const length of range(file.length))
    await assertRejects(() => read(file.subarray(0, length)), /x\.safetensors is truncated/, InputError);
});

test('a changed byte gives values or an input error, never anything else', () =>
  fc.assert(
    fc.asyncProperty(fc.nat(file.length - 1), fc.nat(255), async (at, byte) => {
      const readAll = async () =>
        Promise.all(
          [...(await read(Uint8Array.from(file).with(at, byte))).tensors.values()].map((stored) => stored.read()),
        );
      return readAll().then(Array.isArray, (error) => error instanceof InputError);
    }),
    { seed: 1, numRuns: 1000 },
  ));

test.run();
