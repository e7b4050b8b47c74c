// The progress of a long `analyze`, beside its result: a line of JSON for each group of documents that is done.

import { appendFileSync, createReadStream, existsSync, mkdirSync, rmSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import type { Comparison, Document, Tally } from '../analyze/analyze';
import { InputError } from '../errors';
import { parseJson, sha256 } from '../formats/files';
import { writing } from './disk';
import { lock } from './lock';

export interface Entry {
  /** Of the group's documents and of the job's options. */
  digest: string;
  tally: Tally;
  comparisons: Comparison[];
}

/** A group ends after so many characters or documents: some seconds of work. */
const GROUP = { characters: 2 ** 16, documents: 4096 };

async function* groupsOf(documents: AsyncIterable<Document>): AsyncGenerator<Document[]> {
  let [group, characters]: [Document[], number] = [[], 0];
  for await (const document of documents) {
    characters += document.text.length;
    if (group.push(document) < GROUP.documents && characters < GROUP.characters) continue;
    yield group;
    [group, characters] = [[], 0];
  }
  if (group.length) yield group;
}

export class Journal {
  private readonly path: string;

  /** `out` is the result's path. Call `close` whatever happens. */
  constructor(private readonly out: string) {
    this.path = `${out}.progress`;
    if (existsSync(out)) throw new InputError(`${out} exists already. Remove it, or choose another --out.`);
    mkdirSync(dirname(out), { recursive: true });
    lock(`${out}.lock`, out);
  }

  /** The entries so far. A line counts only once it has its end, so one that a kill cut short is dropped from the file. */
  async *entries(): AsyncGenerator<Entry> {
    if (!existsSync(this.path)) return;
    let [rest, bytes] = ['', 0];
    for await (const chunk of createReadStream(this.path, 'utf8')) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() as string;
      for (const line of lines) {
        bytes += Buffer.byteLength(line) + 1;
        yield parseJson(line, z.custom<Entry>(), this.path);
      }
    }
    truncateSync(this.path, bytes);
  }

  /** Yields each group's entry: the journal's if it has that, and otherwise a new one from `work`. */
  async *fill(
    documents: AsyncIterable<Document>,
    options: object,
    work: (group: Document[]) => Promise<Omit<Entry, 'digest'>>,
  ) {
    const stored = this.entries();
    const changed = () =>
      new InputError(
        `Cannot resume ${this.out}: its input, options or models have changed. Undo that, or remove ${this.path}.`,
      );
    for await (const group of groupsOf(documents)) {
      const [digest, { value }] = [await sha256(JSON.stringify([options, group])), await stored.next()];
      if (value && value.digest !== digest) throw changed();
      const entry: Entry = value ?? { digest, ...(await work(group)) };
      if (!value)
        await writing(this.path, async () => appendFileSync(this.path, `${JSON.stringify(entry)}\n`, { flush: true }));
      yield { ...entry, resumed: Boolean(value) };
    }
    if ((await stored.next()).value) throw changed();
  }

  /** The journal goes once the result is there. */
  close(): void {
    if (existsSync(this.out)) rmSync(this.path, { force: true });
    rmSync(`${this.out}.lock`, { force: true });
  }
}
