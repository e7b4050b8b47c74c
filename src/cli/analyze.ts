import { basename, extname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Command, Option } from 'commander';
import { version } from '../../package.json';
import {
  type Analysts,
  type AnalyzeOptions,
  analyze,
  type Comparison,
  type Document,
  type Tally,
  textsOf,
} from '../analyze/analyze';
import { readDocuments } from '../analyze/documents';
import { namer, parseNames } from '../analyze/names';
import { InputError } from '../errors';
import { readText } from '../formats/files';
import { peek } from '../formats/pages';
import { openAnalysts } from '../node/analysts';
import { findFile, openFile, streamFile, writeAtomically } from '../node/disk';
import { Journal } from '../node/journal';
import { counted } from '../numbers';
import { GcreSettings } from '../tasks/gcre/settings';
import { MANIFEST } from '../train/record';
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
  format?: keyof typeof FORMATS;
  out?: string;
  product?: string;
  productColumn?: string;
  names?: string;
  all?: boolean;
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

const noTally = (): Tally => ({ documents: 0, sentences: 0, comparisons: 0, incomplete: 0 });

/** Works through what the journal lacks, and then yields everything in it. */
async function* journalled(
  journal: Journal,
  analysts: Analysts,
  documents: AsyncIterable<Document>,
  options: AnalyzeOptions,
  job: object,
) {
  const total = noTally();
  const work = async (group: Document[]) => {
    const done = { tally: noTally(), comparisons: [] as Comparison[] };
    const onProgress = (tally: Tally) => Object.assign(done, { tally });
    for await (const comparison of analyze(analysts, group, { ...options, onProgress }))
      done.comparisons.push(comparison);
    return done;
  };
  let resuming = false;
  for await (const { tally, resumed } of journal.fill(documents, job, work)) {
    if (resumed && !resuming) note('Resuming where the last run stopped.');
    resuming ||= resumed;
    for (const key of Object.keys(total) as (keyof Tally)[]) total[key] += tally[key];
    options.onProgress?.({ ...total });
  }
  // A name's spelling depends on the groups before.
  const name = namer(options.names);
  for await (const { comparisons } of journal.entries())
    yield* comparisons.map((comparison) => ({ ...comparison, names: name(textsOf(comparison), comparison.product) }));
}

const ENDINGS: Record<string, Options['format']> = {
  '': 'table',
  '.txt': 'table',
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
  '.csv': 'csv',
  '.html': 'html',
  '.htm': 'html',
};

function formatOf({ format, out = '' }: Options): keyof typeof FORMATS {
  const chosen = format ?? ENDINGS[extname(out).toLowerCase()];
  if (!chosen)
    throw new InputError(
      `The name ${out} does not say the format. End it in .jsonl, .csv, .html or .txt, or give --format.`,
    );
  return chosen;
}

/** What a run was trained with, by which to tell it from a later one in the same folder. */
async function recordOf(run?: string): Promise<string | undefined> {
  const source = run ? await findFile(join(run, MANIFEST)) : undefined;
  return source ? readText(source) : run;
}

async function run(file: string | undefined, options: Options): Promise<void> {
  if (file && options.text !== undefined) throw new InputError('Give a file or --text, not both.');
  if (!file && options.text === undefined && process.stdin.isTTY)
    throw new InputError('Give a file, --text, or text on standard input.');
  // V8 would let garbage reach four times what is in use, so that a long stream took more memory than a short one.
  setFlagsFromString('--heap-growing-percent=25');
  const { precision, maxTokens, threshold, product, all, out, cort, gcre } = options;
  const given = checkGiven(GcreSettings, { precision, maxTokens, threshold });
  const names = options.names ? parseNames(options.names, await readText(await openFile(options.names))) : undefined;
  if (names)
    note(
      `${options.names} has ${counted(names.length, 'name')}, and ${counted(names.flat().length - names.length, 'other spelling')}.`,
    );
  const format = formatOf(options);
  // A wrong column shows in the first document, before any model is downloaded.
  const [, documents] = await peek(documentsOf(file, options));
  const journal = out ? new Journal(out) : undefined;
  let [total, shownAt] = [noTally(), performance.now()];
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
  const asked = { product, names, all, onProgress, onIncomplete };

  try {
    const runs = await openAnalysts({ cort, gcre }, note);
    await withDevice(options, async (device) => {
      const analysts = await runs.load(device, given);
      const job = {
        version,
        threshold: given.threshold,
        product,
        names,
        all,
        runs: [await recordOf(cort), await recordOf(gcre)],
      };
      const comparisons = journal
        ? journalled(journal, analysts, documents, asked, job)
        : analyze(analysts, documents, asked);
      // Nothing is written until the journal is whole.
      const [, ready] = journal ? await peek(comparisons) : [undefined, comparisons];
      const lines = FORMATS[format](ready, file && file !== '-' ? basename(file) : 'the given text');
      if (out) await writeAtomically(out, ended(lines));
      else for await (const line of lines) await print(line);
    });
  } finally {
    journal?.close();
  }
  note(`Found ${describe(total)}.`);
}

async function* ended(lines: AsyncIterable<string>) {
  for await (const line of lines) yield Buffer.from(`${line}\n`);
}

export const analyzeCommand = withRuntimeOptions(
  withTableOptions(new Command('analyze'))
    .description('find the comparisons in reviews: what beats what, and on which aspect')
    .argument(
      '[file]',
      'plain text with a document on each line, CSV, TSV, JSON, xlsx or Parquet; by default, standard input',
    )
    .option('--text <text>', 'one document')
    .addOption(new Option('--format <name>', "by default as --out's name says, or table").choices(Object.keys(FORMATS)))
    .option('--out <file>', 'write there at the end; a run that is killed resumes when it is given again')
    .option('--column <name>', "the table's column of text")
    .option('--id <name>', 'the column that names each document')
    .option('--product <name>', 'what is under review: "it", "this phone" and an unwritten subject count as that')
    .option('--product-column <name>', 'the column that says so for each document')
    .option('--names <file>', 'a name on each line, with its other spellings after commas')
    .option('--threshold <probability>', 'the least score, from 0.05 to 1; with the shipped models, 0.5')
    .option('--all', 'also give the answers that name nothing to compare against')
    .addOption(shardOption('documents'))
    .option('--cort <run>', 'a folder that train cort wrote, in place of the shipped classifier')
    .option('--gcre <run>', 'a folder that train gcre wrote, in place of the shipped extractor'),
).action(run);
