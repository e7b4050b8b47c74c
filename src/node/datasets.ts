// Downloads the data sets' files, checks them and caches them.

import { join } from 'node:path';
import { check, checkOptions, FUNCTION, oneOf, TEXT } from '../arguments';
import { openSplit, type PinnedFile } from '../data/datasets';
import { InputError } from '../errors';
import { type ByteSource, sha256 } from '../formats/files';
import { TASKS } from '../tasks/run';
import type { Split } from '../train/split';
import { findFile, openFile } from './disk';
import { download } from './download';
import type { Note } from './note';
import { cachePath } from './paths';

export async function openPinned(file: PinnedFile, note: Note): Promise<ByteSource> {
  const isIntact = async (source: ByteSource) => (await sha256(await source.read(0, source.size))) === file.sha256;
  const local = process.env.VERSUS_DATA_DIR;
  if (local) {
    const source = await findFile(join(local, file.path));
    if (!source)
      throw new InputError(
        `VERSUS_DATA_DIR is ${local}, which has no ${file.path}. Put it there, or unset the variable to download it.`,
      );
    if (!(await isIntact(source)))
      throw new InputError(
        `${source.name} is not the published file: its SHA-256 differs. Give an edited copy by its path.`,
      );
    return source;
  }
  const path = cachePath('data', file.path);
  const cached = await findFile(path);
  if (cached && (await isIntact(cached))) return cached;
  note(`Downloading ${file.url}`);
  await download(file.url, path, file);
  return openFile(path);
}

/** A split as a table. `task` matters to compsent-08, of which each task has its own labels. */
export async function openDataset(
  name: string,
  split: Split,
  options: { task?: string; note?: Note } = {},
): Promise<ByteSource> {
  check('openDataset', 'the name', name, TEXT);
  check('openDataset', 'the split', split, oneOf(['train', 'valid', 'test']));
  checkOptions('openDataset', options, { task: oneOf(Object.keys(TASKS)), note: FUNCTION });
  const { task = 'cort', note = () => {} } = options;
  return openSplit(name, split, task === 'gcre' ? task : 'cort', (file) => openPinned(file, note));
}
