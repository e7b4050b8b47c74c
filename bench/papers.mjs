// Makes the runs that the papers' tables lack, the most wanted first, and records each in bench/results/papers as it ends.
// Run it again to continue. The runs take gigabytes, so keep their folder outside the checkout.
//
//   npm run build && node bench/papers.mjs FOLDER

import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';

const [out] = new Command('node bench/papers.mjs').argument('<folder>', 'where the runs are kept').parse().args;
const [cli, results] = ['../dist/cli.js', 'results/papers'].map((path) =>
  fileURLToPath(new URL(path, import.meta.url)),
);

/**
 * A row is queued only once its recipe has been chosen on validation, since `reproduce` scores the test split. A recorded run has
 * no weights, so the other tables that test it follow at once.
 */
const QUEUE = [
  ['cort-2', 'Rule,Feature CRF,RNN-Capsule'],
  ['gcre-2', 'Feature CRF'],
  ...['1', '2', '3'].map((seeds) => ['cort-2', 'cort-verbalizer/compsent-19', seeds]),
  ['cort-2', 'cort-verbalizer/camera'],
  ['cort-5', 'cort-verbalizer'],
  // Table 4 tests these on swapped targets too.
  ...['1', '2', '3'].map((seeds) => ['cort-4', 'cort-verbalizer/roberta', seeds]),
  ['cort-4', 'cort-verbalizer/bert'],
  ...['without-module', 'without-mirror', 'without-cls', 'without-mask'].map((row) => ['cort-6', row]),
  ['cort-2', 'multi-stage/camera'],
  ['cort-3', 'multi-stage'],
  ...['fine-tuning-swap', 'prompt-swap'].map((row) => ['cort-2', `${row}/camera`]),
  ...['multi-stage', 'fine-tuning', 'fine-tuning-swap', 'prompt', 'prompt-swap'].map((row) => [
    'cort-2',
    `${row}/compsent-19`,
  ]),
  ...['compsent-08', 'camera'].flatMap((data) => ['tagger', 'crf'].map((row) => ['gcre-2', `${row}/${data}`])),
];

/** The fields of a prediction that a score reads. */
const SCORED = ['label', 'relations', 'targets', 'aspect'];

function record(run) {
  mkdirSync(join(results, run), { recursive: true });
  for (const file of readdirSync(join(out, run))) {
    const [from, to] = [out, results].map((folder) => join(folder, run, file));
    if (/^(run|result)\.json$/.test(file)) cpSync(from, to);
    if (/^predictions.*\.jsonl$/.test(file))
      writeFileSync(
        to,
        readFileSync(from, 'utf8').replace(/.+/g, (line) => JSON.stringify(JSON.parse(line), SCORED)),
      );
  }
}

// A run that is recorded counts as finished.
cpSync(results, out, { recursive: true, force: false });
for (const [table, rows, seeds = '1'] of QUEUE) {
  execFileSync(process.execPath, [cli, 'reproduce', table, '--rows', rows, '--seeds', seeds, '--out', out], {
    stdio: 'inherit',
  });
  for (const run of readdirSync(out)) if (existsSync(join(out, run, 'result.json'))) record(run);
}
