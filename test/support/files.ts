// Edited copies of tensor files and checkpoints.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { memoryStore, readTensors, tinyPath } from './suite';

const ENCODERS = {
  F32: (values) => Float32Array.from(values),
  F16: (values) => Float16Array.from(values),
  BF16: (values) => Uint16Array.from(new Uint32Array(Float32Array.from(values).buffer), (bits) => bits >>> 16),
  I64: (values) => BigInt64Array.from(values, BigInt),
};

/** A second, independent writer. Each entry is `{name, shape, dtype, values}`. */
export function safetensorsOf(entries) {
  const bodies = entries.map(({ dtype, values }) => Buffer.from(ENCODERS[dtype](values).buffer));
  let end = 0;
  const header = entries.map(({ name, shape, dtype }, i) => {
    end += bodies[i].length;
    return [name, { dtype, shape, data_offsets: [end - bodies[i].length, end] }];
  });
  const json = Buffer.from(JSON.stringify(Object.fromEntries(header)));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, ...bodies]);
}

export async function entriesOf(...path) {
  const { tensors } = await readTensors(...path);
  return Promise.all(
    [...tensors].map(async ([name, { shape, dtype, read }]) => ({ name, shape, dtype, values: await read() })),
  );
}

/** A tiny checkpoint in memory, with fields of its config replaced and each weight passed through `weight`. */
export async function editedModel(name, { config = {}, weight = (entry) => entry } = {}) {
  const folder = tinyPath(name);
  const store = memoryStore(new Map(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))])));
  await store.write('config.json', JSON.stringify({ ...JSON.parse(store.files.get('config.json')), ...config }));
  await store.write('model.safetensors', safetensorsOf((await entriesOf(folder, 'model.safetensors')).flatMap(weight)));
  return store;
}
