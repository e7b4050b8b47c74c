// Writes docs/paper-tables.md from the runs in bench/results/papers.
//
//   npm run build && node bench/tables.mjs

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';

const HEADING = `# The papers' tables

\`node bench/tables.mjs\` writes this page. [The papers](papers.md) describes the rows. A row has one run, at seed 0, unless it says otherwise.
`;
const minilm = ['--model', 'sentence-transformers/all-MiniLM-L6-v2'];
const TABLES = [
  ...['cort-2', 'cort-3', 'cort-4', 'cort-5', 'cort-6', 'gcre-2', 'gcre-3', 'gcre-4', 'gcre-5'].map((name) => [name]),
  ['cort-2', '--rows', 'multi-stage/camera,fine-tuning-swap/camera,prompt-swap/camera,cort/camera', ...minilm],
  ['cort-3', '--rows', 'multi-stage,cort', ...minilm],
  ['cort-6', ...minilm],
  ['gcre-2', '--rows', 'tagger/camera,crf/camera', ...minilm],
  ['gcre-2', '--rows', 'plain/camera', '--model', 'distilbert/distilgpt2'],
];

const report = (args) =>
  execFileSync(
    process.execPath,
    ['dist/cli.js', 'reproduce', ...args, '--report', '--seeds', '3', '--out', 'bench/results/papers'],
    {
      encoding: 'utf8',
    },
  );
writeFileSync('docs/paper-tables.md', [HEADING, ...TABLES.map(report)].join('\n').replaceAll('\n### ', '\n## '));
