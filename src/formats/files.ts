// What the library needs from a file system. src/node/ supplies it from disks and the hub; a browser can from anything.

import { z } from 'zod';
import { check, having, rule } from '../arguments';
import { InputError, RunError } from '../errors';

/** How a user's table is to be read. */
export interface Reading {
  /** Any label that `TextDecoder` knows. By default UTF-8. */
  encoding?: string;
  /** In a workbook. By default every visible sheet that has the wanted columns. */
  sheet?: string;
  /** Hears what was passed over. */
  onNote?: (text: string) => void;
}

export interface ByteSource extends Reading {
  /** What messages call it. */
  name: string;
  size: number;
  read(offset: number, length: number): Promise<Uint8Array>;
}

export interface Folder {
  name: string;
  /** What finds it again from anywhere, and the commit that it is at, if it has those. */
  origin?(): { path: string; revision?: string };
  /** The same model at another revision, if it has any. */
  at?(revision: string): Folder;
  /** Finds the model that an adapter names as its base. */
  openModel?(model: string): Folder;
  /** Undefined if there is no such file. */
  open(file: string): Promise<ByteSource | undefined>;
}

export type Content = string | Uint8Array | AsyncIterable<Uint8Array>;

export interface Store extends Folder {
  /** Replaces the file all at once, or not at all. */
  write(file: string, content: Content): Promise<void>;
  append(file: string, text: string): Promise<void>;
  remove(file: string): Promise<void>;
}

export const SOURCE = having('a file, as from openFile or sourceOf', 'size', 'read');
export const FOLDER = having('a folder, as from modelFolder or urlFolder', 'open');

export const MAX_TEXT_BYTES = 256 << 20;

export function sourceOf(name: string, content: string | Uint8Array): ByteSource {
  check(
    'sourceOf',
    'the content',
    content,
    rule('a string or bytes', (value) => typeof value === 'string' || value instanceof Uint8Array),
  );
  const bytes = typeof content === 'string' ? new TextEncoder().encode(content) : content;
  return { name, size: bytes.length, read: async (offset, length) => bytes.subarray(offset, offset + length) };
}

/** A folder on a web server. Each file is fetched whole. */
export const urlFolder = (url: string): Folder => ({
  name: url,
  async open(file) {
    const response = await fetch(`${url.replace(/\/$/, '')}/${file}`);
    if (response.status === 404) return undefined;
    if (!response.ok) throw new RunError(`Could not download ${response.url} (HTTP ${response.status}).`);
    return sourceOf(response.url, new Uint8Array(await response.arrayBuffer()));
  },
});

export async function required(folder: Folder, file: string): Promise<ByteSource> {
  const source = await folder.open(file);
  if (!source) throw new InputError(`${folder.name} has no ${file}.`);
  return source;
}

/** Refuses a file that is too large to read whole. */
export function assertReadable(source: ByteSource): ByteSource {
  if (source.size <= MAX_TEXT_BYTES) return source;
  throw new InputError(`${source.name} is over the limit of ${MAX_TEXT_BYTES >> 20} MiB for a text file. Split it.`);
}

export async function readText(source: ByteSource): Promise<string> {
  const bytes = await assertReadable(source).read(0, source.size);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new InputError(`${source.name} is not UTF-8 text.`);
  }
}

/** Any JSON object. */
export const Fields = z.record(z.string(), z.unknown());

/** Checks a value against a schema. The message names the first field that is wrong, and the value there. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, where: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  const found = path.reduce((inner, key) => (inner as Record<PropertyKey, unknown>)?.[key], value);
  const field =
    found === undefined ? `${path.join('.')} is missing` : `${path.join('.')} is ${JSON.stringify(found).slice(0, 80)}`;
  throw new InputError(`${where}: ${path.length ? `${field}. ` : ''}${message}.`);
}

export function parseJson<Schema extends z.ZodType>(text: string, schema: Schema, where: string): z.output<Schema> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InputError(`${where} is not valid JSON (${(error as Error).message}).`);
  }
  return validate(schema, value, where);
}

export async function readJson<Schema extends z.ZodType>(
  source: ByteSource,
  schema: Schema,
): Promise<z.output<Schema>> {
  return parseJson(await readText(source), schema, source.name);
}

export const formatJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export async function sha256(content: string | Uint8Array): Promise<string> {
  const bytes = typeof content === 'string' ? new TextEncoder().encode(content) : content;
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as BufferSource)).toHex();
}
