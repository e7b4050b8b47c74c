// What the WebGPU peers share: our adapter, toggles and way of waiting, and our weights.

import { globals } from 'webgpu';
import { adapterOf, createInstance, openFile, readSafetensors } from '../versus.mjs';

export { waitFor } from '../versus.mjs';

/** The next peer to look for an adapter finds this one. */
export async function offerAdapter({ name, toggles }) {
  const instance = await createInstance(name, toggles);
  const gpu = {
    wgslLanguageFeatures: instance.wgslLanguageFeatures,
    requestAdapter: () => adapterOf(instance),
  };
  Object.assign(globalThis, globals);
  const value = { gpu, userAgent: 'Node', hardwareConcurrency: 1 };
  Object.defineProperty(globalThis, 'navigator', { value, configurable: true });
}

export const WORDS = 'roberta.embeddings.word_embeddings.weight';

/**
 * The task's weights by name, and its ids. The peers cannot split a tensor that is too large for a binding, so they get
 * only the rows of the word table that the batch uses, which saves them work.
 */
export async function readModel({ folder, batch }) {
  const { tensors } = await readSafetensors(await openFile(`${folder}/model.safetensors`));
  const weights = {};
  for (const [name, { shape, read }] of tensors) weights[name] = { shape, values: await read() };
  const {
    shape: [, hidden],
    values: table,
  } = weights[WORDS];
  const ids = batch.flat();
  const values = new Float32Array(ids.length * hidden);
  for (const [row, id] of ids.entries()) values.set(table.subarray(id * hidden, (id + 1) * hidden), row * hidden);
  weights[WORDS] = { shape: [ids.length, hidden], values };
  return { weights, ids: Int32Array.from(ids.keys()) };
}
