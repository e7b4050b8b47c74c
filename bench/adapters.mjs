// Scores the models of `analyze`, alone and together, and prints a line of JSON for each score.
//
//   npm run build && node bench/adapters.mjs [PART_OF_A_NAME] [--cort RUN] [--gcre RUN]

import { Command } from 'commander';
import { f1Of, papersHost, splitRows } from '#internals';
import { analyze, cort, openAnalysts, openDevice } from '#library';
import { reviewSources } from './review-sources.mjs';

const program = new Command('node bench/adapters.mjs')
  .argument('[filter]', "part of a score's name", '')
  .option('--cort <run>')
  .option('--gcre <run>')
  .parse();
const analysts = await (await openAnalysts(program.opts(), console.error)).load(
  await openDevice({ onNote: console.error }),
);
const { valid } = await reviewSources();

const classifier = async (data, split) =>
  analysts.cort.evaluate(await splitRows(cort, data, split, papersHost('runs', console.error)));

const holds = (span, name) => span?.text.toLowerCase().includes(name.toLowerCase());

/** From the raw sentence: an answer counts if it names a row's two items, and is right if it has the row's winner. */
async function together(rows) {
  const answers = rows.map(() => new Set());
  for await (const { document, targets, opinion } of analyze(
    analysts,
    rows.map(({ sentence }, id) => ({ id, text: sentence })),
  )) {
    const { target1, target2 } = rows[document];
    if (holds(targets[0], target1) && holds(targets[1], target2)) answers[document].add(opinion);
    else if (holds(targets[1], target1) && holds(targets[0], target2))
      answers[document].add({ better: 'worse', worse: 'better' }[opinion] ?? opinion);
  }
  // CompSent-19 files a tie under NONE.
  for (const found of answers) found.delete('same');
  const right = rows.filter(({ label }, i) => answers[i].has(label) && answers[i].size === 1).length;
  return f1Of(right, answers.filter(({ size }) => size).length, rows.filter(({ label }) => label !== 'none').length);
}

const SCORES = {
  'cort compsent-19 valid': () => classifier('compsent-19', 'valid'),
  'cort camera valid': () => classifier('camera', 'valid'),
  'together compsent-19 valid': () => together([...valid.compsent, ...valid.none]),
};
for (const [name, score] of Object.entries(SCORES))
  if (name.includes(program.processedArgs[0])) console.log(JSON.stringify({ name, ...(await score()) }));
