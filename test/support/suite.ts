import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'uvu';
import { readSafetensors } from '../../src/formats/safetensors';
import { openCheckpoint } from '../../src/models/checkpoint';
import { openDevice } from '../../src/node/device';
import { diskStore, openFile } from '../../src/node/disk';

/** A device that lasts for the file's tests. */
export async function testDevice(options = {}) {
  const device = await openDevice({ tuned: false, ...options });
  test.after(() => device.destroy());
  return device;
}

/** Runs `work` with some of an object's fields changed. */
export async function withFields(object, fields, work) {
  const before = Object.keys(fields).map((key) => [key, object[key]]);
  const assign = (entries) => {
    for (const [key, value] of entries) {
      if (value === undefined) delete object[key];
      else object[key] = value;
    }
  };
  assign(Object.entries(fields));
  try {
    return await work();
  } finally {
    assign(before);
  }
}

const scratch = mkdtempSync(join(tmpdir(), 'versus-test-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export const newFolder = () => mkdtempSync(join(scratch, 'folder-'));

export const tinyPath = (name) => join('weights', 'reference', name);
export const tiny = (name) => openCheckpoint(diskStore(tinyPath(name)));
export const readTensors = async (...path) => readSafetensors(await openFile(join(...path)));

/** A folder in memory, which can also be written to. */
export function memoryStore(files = new Map()) {
  const bytesOf = async (content) => {
    if (typeof content === 'string' || content instanceof Uint8Array) return Buffer.from(content);
    const chunks = [];
    for await (const chunk of content) chunks.push(chunk);
    return Buffer.concat(chunks);
  };
  return {
    name: 'memory',
    files,
    async open(name) {
      const bytes = files.get(name);
      return (
        bytes && { name, size: bytes.length, read: async (offset, length) => bytes.subarray(offset, offset + length) }
      );
    },
    write: async (name, content) => void files.set(name, await bytesOf(content)),
    append: async (name, text) => void files.set(name, Buffer.concat([files.get(name), Buffer.from(text)])),
    remove: async (name) => void files.delete(name),
  };
}
