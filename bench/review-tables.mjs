// Writes the tables on which weights/train.sh trains each model of `analyze`.
//
//   npm run build && node bench/review-tables.mjs FOLDER

import { Command } from 'commander';
import Papa from 'papaparse';
import { diskStore } from '#library';
import { lotOf, reviewSources } from './review-sources.mjs';

const [folder] = new Command('node bench/review-tables.mjs').argument('<folder>').parse().args;
const { train, valid } = await reviewSources();

/** So many in 100 of the sentences. Long ones cost much, and teach little more. */
const some = (rows, share) => rows.filter((row) => lotOf(row) >= 100 - share && row.sentence.length <= 220);
const compares = ({ target2 }) => target2;
const alone = (rows) => rows.map(({ sentence }) => ({ sentence, target1: '', target2: '', aspect: '', label: 'none' }));

// NONE is said of one pair, and a sentence with these words may compare another.
const plain = alone(
  train.none.filter(({ sentence }) => !/\b(than|then|superior|inferior|compared|prefer\w*|beats?)\b/i.test(sentence)),
);
// CompSent-19 names no aspects, so its rows must not teach that a sentence has none.
const withAspects = (rows) =>
  rows.map((row) => ({
    ...row,
    aspect:
      row.aspect ||
      (/\b(?!better|other|rather)(\w{3,}er) than\b|\b(?:more|less) (\w+) than\b/i
        .exec(row.sentence)
        ?.slice(1)
        .join('') ??
        ''),
  }));

function filterRows(rows) {
  const comparing = new Set(rows.filter(compares).map(({ sentence }) => sentence));
  return [...new Set(rows.map(({ sentence }) => sentence))].map((text) => ({
    text,
    label: comparing.has(text) ? 'comparison' : 'none',
  }));
}

/** One row for each pair in a sentence. */
const pairs = (rows) => [
  ...new Map(
    rows.filter(compares).map((row) => [`${row.sentence} ${row.target1} ${row.target2} ${row.label}`, row]),
  ).values(),
];

const TABLES = {
  filter: {
    train: filterRows([
      ...train.own,
      ...train.compsent,
      ...some(plain, 40),
      ...train.camera,
      ...some(train.comparely, 30),
    ]),
    valid: filterRows([...valid.own, ...valid.compsent]),
  },
  gcre: {
    train: [
      ...train.own,
      ...withAspects([...some(train.compsent, 100), ...some(train.comparely, 25)]),
      ...some(plain, 20),
      ...some(train.camera, 60),
    ],
    valid: valid.own,
  },
  cort: {
    train: [...some(pairs(train.own), 75), ...train.compsent, ...some(pairs(train.camera), 80)],
    valid: [...pairs(valid.own), ...valid.compsent],
  },
};
for (const [model, splits] of Object.entries(TABLES))
  for (const [split, rows] of Object.entries(splits)) {
    await diskStore(folder).write(`${model}-${split}.csv`, Papa.unparse(rows));
    console.log(`${model}-${split}.csv: ${rows.length} rows`);
  }
