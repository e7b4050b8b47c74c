import { basename } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Command, Option } from 'commander';
import { analyze, type Document, type Tally } from '../analyze/analyze';
import { readDocuments } from '../analyze/documents';
import { InputError } from '../errors';
import { peek } from '../formats/pages';
import { openAnalysts } from '../node/analysts';
import { streamFile } from '../node/disk';
import { counted } from '../numbers';
import { GcreSettings } from '../tasks/gcre/settings';
import { checkGiven } from '../train/settings';
import { FORMATS } from './comparisons';
import {
  type RuntimeOptions,
  readingOf,
  shardOption,
  type TableOptions,
  withRuntimeOptions,
  withTableOptions,
} from './options';
import { note, print, withDevice } from './shell';

interface Options extends RuntimeOptions, TableOptions {
  text?: string;
  format: keyof typeof FORMATS;
  column?: string;
  id?: string;
  shard?: (position: number) => boolean;
  threshold?: string;
  cort?: string;
  gcre?: string;
}

async function* documentsOf(file: string | undefined, options: Options): AsyncGenerator<Document> {
  const { text, shard = () => true } = options;
  let position = 0;
  for await (const document of text === undefined
    ? readDocuments({ ...(await streamFile(file ?? '-')), ...readingOf(options) }, options)
    : [{ id: 1, text }]) {
    if (shard(position++)) yield document;
  }
}

const PROGRESS_INTERVAL_MS = 5000;

const describe = ({ documents, sentences, comparisons }: Tally) =>
  `${counted(comparisons, 'comparison')} in ${counted(sentences, 'sentence')} of ${counted(documents, 'document')}`;

async function run(file: string | undefined, options: Options): Promise<void> {
  if (file && options.text !== undefined) throw new InputError('Give a file or --text, not both.');
  if (!file && options.text === undefined && process.stdin.isTTY)
    throw new InputError('Give a file, --text, or text on standard input.');
  // V8 would let garbage reach four times what is in use, so that a long stream took more memory than a short one.
  setFlagsFromString('--heap-growing-percent=25');
  const { precision, maxTokens, threshold } = options;
  const given = checkGiven(GcreSettings, { precision, maxTokens, threshold });
  // A wrong column shows in the first document, before any model is downloaded.
  const [, documents] = await peek(documentsOf(file, options));
  const runs = await openAnalysts({ cort: options.cort, gcre: options.gcre }, note);

  await withDevice(options, async (device) => {
    const analysts = await runs.load(device, given);
    let [total, shownAt] = [{ documents: 0, sentences: 0, comparisons: 0, incomplete: 0 }, performance.now()];
    const onProgress = (tally: Tally) => {
      total = tally;
      if (performance.now() - shownAt < PROGRESS_INTERVAL_MS) return;
      shownAt = performance.now();
      note(`${describe(tally)} so far`);
    };
    const onIncomplete = (id: Document['id']) =>
      note(
        `Document ${id} has a sentence that was too long to read or to answer in full, and may have more comparisons.`,
      );
    const source = file && file !== '-' ? basename(file) : 'the given text';
    for await (const line of FORMATS[options.format](
      analyze(analysts, documents, { onProgress, onIncomplete }),
      source,
    ))
      await print(line);
    note(`Found ${describe(total)}.`);
  });
}

export const analyzeCommand = withRuntimeOptions(
  withTableOptions(new Command('analyze'))
    .description('find the comparisons in reviews: what beats what, and on which aspect')
    .argument(
      '[file]',
      'plain text with a document on each line, CSV, TSV, JSON, xlsx or Parquet; by default, standard input',
    )
    .option('--text <text>', 'one document')
    .addOption(new Option('--format <name>').choices(Object.keys(FORMATS)).default('table'))
    .option('--column <name>', "the table's column of text")
    .option('--id <name>', 'the column that names each document')
    .option(
      '--threshold <probability>',
      'how likely a comparison must be, from 0.05 to 1; the shipped extractor asks 0.2',
    )
    .addOption(shardOption('documents'))
    .option('--cort <run>', 'a folder that train cort wrote, in place of the shipped classifier')
    .option('--gcre <run>', 'a folder that train gcre wrote, in place of the shipped extractor'),
).action(run);
