// The named data sets. Their files come from pinned commits; docs/training.md credits them.

import { InputError } from '../errors';
import { type ByteSource, readText, sourceOf } from '../formats/files';
import { readTable } from '../formats/table';
import { readZip, type ZipEntry } from '../formats/zip';
import { usualColumns } from '../tasks/columns';
import type { Split } from '../train/split';
import { asWholePhrases, combinedTable, coqeNonComparative, type Entry } from './combined';
import { compsent08NonComparative, compsent08Table } from './compsent08';
import { SAMPLE } from './sample';

export interface PinnedFile {
  url: string;
  /** Its place under `VERSUS_DATA_DIR`, and in the cache. */
  path: string;
  sha256: string;
}

/** Gives the bytes of a file, once they have matched its checksum. */
export type OpenPinned = (file: PinnedFile) => Promise<ByteSource>;

const cortFile = (file: string, sha256: string): PinnedFile => ({
  url: `https://raw.githubusercontent.com/cofe-ai/CORT/01fd47c8f13f6cd9bf7947fc9413a733b14c365b/data/${file}`,
  path: `cort-release/${file}`,
  sha256,
});

const PINNED = new Map<string, Record<Split, PinnedFile>>([
  [
    'camera',
    {
      train: cortFile('Kessler_all_train.csv', 'cec8e1718d97dc3c1642ab7756034b97cd1b3f70c3b57d8075152ba02dc7f690'),
      valid: cortFile('Kessler_all_valid.csv', 'd22ab7af4462029638cb4b1462d8f4f10413793616887c1c0addd353876a6aee'),
      test: cortFile('Kessler_all_test.csv', '786b47d1fe87ad5325ba9a115c92afdf329731bdcd8539392dc9d2e11f7a0dee'),
    },
  ],
  [
    'compsent-19',
    {
      train: cortFile('Comdata_train.csv', '2dc886282af5c45c47f6e747251dc57c22e0ef18210eabc56787a6fc17262ca9'),
      valid: cortFile('Comdata_valid.csv', '6cd84817e5412103b6014525338577202e95d131bee7e76f9eb2f961f13f847d'),
      test: cortFile('Comdata_test.csv', '28f3a5c04279f9a9b74c68640e16785f50b926f51fcb543747cdd5317f526cd9'),
    },
  ],
]);

const COMPSENT_08: PinnedFile = {
  url: 'https://raw.githubusercontent.com/nltk/nltk_data/5db857e6f7df11eabb5e5665836db9ec8df07e28/packages/corpora/comparative_sentences.zip',
  path: 'compsent-08/comparative_sentences.zip',
  sha256: 'd076e1bab25c7c2a39e8850aefbb64a2188ebc5033bf21aeb656f4fab15f7f8b',
};
/** The part of CompSent-08 that has opinion labels. */
const COMPSENT_08_OPINIONS = cortFile('Lg.csv', '8854ddc45b8faed27d6d98f12fa1307d975bdb00fb9fc10be3d418efc084529c');

const coqeFile = (file: string, sha256: string): PinnedFile => ({
  url: `https://raw.githubusercontent.com/NUSTM/COQE/e302903627471f275cf4f83962b8b5727d22546b/data/Camera-COQE/${file}`,
  path: `camera-coqe/${file}`,
  sha256,
});
const COQE = {
  train: coqeFile('train.txt', 'bf05470cc3b63d3b10465559e46cb898e01096a6b49392b23b1bcf70695a5dd1'),
  valid: coqeFile('dev.txt', 'cb331e17caaae56dd3d3efa792dacb588b751bb66c6ab989e119abacbd65fff3'),
  test: coqeFile('test.txt', '2b6f17a75f847105ed01479d214c821e0f4ccf574e3b1fe9a50e7341175e62d8'),
};

async function compsent08Text(open: OpenPinned): Promise<Uint8Array> {
  const archive = await readZip(await open(COMPSENT_08));
  return (archive.get('comparative_sentences/labeledSentences.txt') as ZipEntry).read();
}

async function openCompsent08(split: Split, task: string, open: OpenPinned): Promise<ByteSource> {
  if (task === 'cort') {
    if (split !== 'test')
      throw new InputError('For cort, compsent-08 is only a test set. Train on camera or compsent-19.');
    return open(COMPSENT_08_OPINIONS);
  }
  return sourceOf(`compsent-08 (${split})`, compsent08Table(await compsent08Text(open), split));
}

/** Both tasks' test sentences are kept out of either's training, so that the two models can be tested together. */
async function openCombined(split: Split, task: string, open: OpenPinned): Promise<ByteSource> {
  const entries = async (name: string, part: Split) => {
    const source = await openSplit(name, part, 'gcre', open);
    const columns = usualColumns(['sentence', 'target1', 'target2', 'aspect', 'label']);
    return (await readTable(source, { ...columns, label: { ...columns.label, optional: true } })).map(
      ({ cells }): Entry => cells,
    );
  };
  const nonComparative = async (part: Split) =>
    [
      ...coqeNonComparative(await readText(await open(COQE[part]))),
      ...compsent08NonComparative(await compsent08Text(open), part),
    ].map((sentence): Entry => ({ sentence, target1: '', target2: '', aspect: '', label: '' }));
  const sources = { train: [], valid: [], test: [] } as Record<Split, Entry[]>;
  for (const part of ['train', 'valid', 'test'] as const) {
    const [cort, gcre] = [task === 'cort', task === 'gcre'].map((own) => own || part !== split);
    sources[part].push(...(await entries('camera', part)));
    if (cort) sources[part].push(...(await entries('compsent-19', part)));
    if (!gcre) continue;
    const published = await entries('compsent-08', part);
    sources[part].push(
      ...(part === split && split !== 'test' ? asWholePhrases(published) : published),
      ...(await nonComparative(part)),
    );
  }
  return sourceOf(`combined (${split})`, combinedTable(sources, split));
}

/** A split as a table. `task` matters to compsent-08, of which each task has its own labels. */
export async function openSplit(name: string, split: Split, task: string, open: OpenPinned): Promise<ByteSource> {
  const key = name.toLowerCase();
  if (key === 'sample') return sourceOf(`sample (${split})`, SAMPLE[split]);
  if (key === 'compsent-08') return openCompsent08(split, task, open);
  if (key === 'combined') return openCombined(split, task, open);
  const files = PINNED.get(key);
  if (files) return open(files[split]);
  throw new InputError(
    `There is no data set "${name}". There are ${[...PINNED.keys()].join(', ')}, compsent-08, combined and sample; your own file goes in --train or --test.`,
  );
}
