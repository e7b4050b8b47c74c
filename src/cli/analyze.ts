import { basename } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Command, Option } from 'commander';
import Papa from 'papaparse';
import { InputError } from '../errors';
import { peek } from '../formats/blocks';
import { streamFile } from '../node/disk';
import { openRun } from '../node/runs';
import { analyze, type Comparison, type Document, type Tally } from '../tasks/analyze/analyze';
import { readDocuments } from '../tasks/analyze/documents';
import { htmlReport } from '../tasks/analyze/report';
import { cort } from '../tasks/cort/task';
import { gcre } from '../tasks/gcre/task';
import { checkGiven, RuntimeSettings } from '../train/settings';
import { note, print, printable, type RuntimeOptions, shardOption, withDevice, withRuntimeOptions } from './shell';

type Comparisons = AsyncIterable<Comparison>;

/** Columns have fixed widths, since rows are printed as they come. */
async function* table(comparisons: Comparisons) {
  const widths = [8, 22, 7, 22, 18];
  const line = (cells: string[]) =>
    printable(cells.map((cell, i) => cell.replace(/\s+/g, ' ').padEnd(widths[i] ?? 0)).join('  '));
  yield line(['document', 'target', 'is', 'than', 'in', 'score']);
  for await (const { document, targets, aspect, opinion, score } of comparisons) {
    const [first, second, topic] = [...targets, aspect].map((span) => span?.text ?? '-');
    yield line([String(document), first, opinion, second, topic, score.toFixed(2)]);
  }
}

async function* jsonl(comparisons: Comparisons) {
  // JSON leaves these control characters bare, and a terminal obeys them.
  const escaped = (mark: string) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`;
  for await (const comparison of comparisons)
    yield JSON.stringify(comparison).replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escaped);
}

async function* csv(comparisons: Comparisons) {
  const line = (cells: unknown[]) =>
    Papa.unparse([cells.map((cell) => (typeof cell === 'string' ? printable(cell.replace(/\r?\n|\t/g, ' ')) : cell))], {
      escapeFormulae: true,
    });
  const elements = ['target1', 'target2', 'aspect'];
  yield line([
    'document',
    'sentence',
    ...elements,
    'opinion',
    'score',
    ...elements.flatMap((name) => [`${name}_start`, `${name}_end`]),
  ]);
  for await (const { document, sentence, targets, aspect, opinion, score } of comparisons) {
    const spans = [...targets, aspect];
    yield line([
      document,
      sentence,
      ...spans.map((span) => span?.text),
      opinion,
      score,
      ...spans.flatMap((span) => [span?.start, span?.end]),
    ]);
  }
}

async function* html(comparisons: Comparisons, source: string) {
  const all: Comparison[] = [];
  for await (const comparison of comparisons) all.push(comparison);
  for (const piece of htmlReport(source, all)) yield printable(piece.replace(/[\t\r]/g, ' '));
}

const FORMATS = { table, jsonl, csv, html };

interface Options extends RuntimeOptions {
  text?: string;
  format: keyof typeof FORMATS;
  column?: string;
  id?: string;
  shard?: (position: number) => boolean;
  cort: string;
  gcre: string;
}

async function* documentsOf(file: string | undefined, options: Options): AsyncGenerator<Document> {
  const { text, shard = () => true } = options;
  let position = 0;
  for await (const document of text === undefined
    ? readDocuments(await streamFile(file ?? '-'), options)
    : [{ id: 1, text }]) {
    if (shard(position++)) yield document;
  }
}

const PROGRESS_INTERVAL_MS = 5000;

const describe = ({ documents, sentences, comparisons }: Tally) =>
  `${comparisons} comparisons in ${sentences} sentences of ${documents} documents`;

async function run(file: string | undefined, options: Options): Promise<void> {
  if (file && options.text !== undefined) throw new InputError('Give a file or --text, not both.');
  if (!file && options.text === undefined && process.stdin.isTTY)
    throw new InputError('Give a file, --text, or text on standard input.');
  // V8 would let garbage reach four times what is in use, so that a long stream took more memory than a short one.
  setFlagsFromString('--heap-growing-percent=25');
  const given = checkGiven(RuntimeSettings, { precision: options.precision, maxTokens: options.maxTokens });
  const runs = { cort: await openRun(options.cort, cort, note), gcre: await openRun(options.gcre, gcre, note) };
  // A wrong column shows in the first document, before the GPU starts.
  const [, documents] = await peek(documentsOf(file, options));

  await withDevice(options, async (device) => {
    // Only a filter's relations all have spans.
    const decoding = runs.gcre.settings.decoding === 'free' ? 'filter' : undefined;
    const analysts = {
      cort: await runs.cort.load(device, given),
      gcre: await runs.gcre.load(device, { ...given, decoding }),
    };
    let [total, shownAt] = [{ documents: 0, sentences: 0, comparisons: 0, incomplete: 0 }, performance.now()];
    const onProgress = (tally: Tally) => {
      total = tally;
      if (performance.now() - shownAt < PROGRESS_INTERVAL_MS) return;
      shownAt = performance.now();
      note(`${describe(tally)} so far`);
    };
    const source = file && file !== '-' ? basename(file) : 'the given text';
    for await (const line of FORMATS[options.format](analyze(analysts, documents, { onProgress }), source))
      await print(line);
    note(`Found ${describe(total)}.`);
    if (total.incomplete)
      note(`${total.incomplete} sentences were too long to read or to answer in full, and may have more.`);
  });
}

export const analyzeCommand = withRuntimeOptions(
  new Command('analyze')
    .description('find the comparisons in reviews: what beats what, and on which aspect')
    .argument(
      '[file]',
      'plain text with a document on each line, CSV, TSV, JSON Lines or xlsx; by default, standard input',
    )
    .option('--text <text>', 'one document')
    .addOption(new Option('--format <name>').choices(Object.keys(FORMATS)).default('table'))
    .option('--column <name>', "the table's column of text")
    .option('--id <name>', 'the column that names each document')
    .addOption(shardOption('documents'))
    .requiredOption('--cort <run>', 'the classifier: a folder that train cort wrote')
    .requiredOption('--gcre <run>', 'the extractor: a folder that train gcre wrote'),
).action(run);
