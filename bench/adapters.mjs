// Scores the two models of `analyze`, each alone and both together, and prints a line of JSON for each score.
//
//   npm run build && node bench/adapters.mjs [PART_OF_A_NAME] [--split valid] [--cort RUN] [--gcre RUN]

import { Command, Option } from 'commander';
import { asTyped, f1Of, papersHost, share, splitRows, swapped } from '#internals';
import { analyze, cort, gcre, openAnalysts, openDevice } from '#library';

const program = new Command('node bench/adapters.mjs')
  .argument('[filter]', "part of a score's name", '')
  .addOption(new Option('--split <name>').choices(['valid', 'test']).default('test'))
  .option('--cort <run>')
  .option('--gcre <run>')
  .parse();
const { split, ...folders } = program.opts();
const analysts = await (await openAnalysts(folders, console.error)).load(await openDevice({ onNote: console.error }));

const rowsOf = (task, data) => splitRows(task, data, split, papersHost('runs', console.error));

const alone = async (task, data, keep = (_) => true) =>
  analysts[task.name].evaluate((await rowsOf(task, data)).filter(keep));

/** Equal for a row and its swap, and whatever the letter case. */
function keyOf(row, fields) {
  const spell = (one) => JSON.stringify(fields.map((field) => one[field]?.toLowerCase() ?? ''));
  return [row, swapped(row)].map(spell).sort()[0];
}

/** Each of CameraReview's sentences goes through `analyze` as a document, spelled by `respell`. */
async function together(respell) {
  const gold = (await rowsOf(cort, 'camera')).map((row) =>
    Object.fromEntries(Object.entries(row).map(([field, text]) => [field, text && respell(text)])),
  );
  const documents = [...new Set(gold.map(({ sentence }) => sentence))].map((text) => ({ id: text, text }));
  const found = [];
  for await (const { document, targets, aspect, opinion } of analyze(analysts, documents)) {
    const [target1, target2] = targets.map((span) => span?.text);
    found.push({ sentence: document, target1, target2, aspect: aspect?.text, label: opinion });
  }
  const score = (...fields) => {
    const [wanted, got] = [gold, found].map((rows) => new Set(rows.map((row) => keyOf(row, ['sentence', ...fields]))));
    return f1Of([...got].filter((key) => wanted.has(key)).length, got.size, wanted.size);
  };
  return {
    relations: score('target1', 'target2', 'aspect'),
    withOpinions: score('target1', 'target2', 'aspect', 'label'),
    targetsWithOpinions: score('target1', 'target2', 'label'),
  };
}

/** CompSent-19 is typed text on software, brands and food, which the extractor never saw. It marks only the targets' names. */
async function elsewhere() {
  const rows = await rowsOf(cort, 'compsent-19');
  const predictions = await analysts.gcre.predict(rows);
  const names = (targets, wanted) => wanted.every((name, i) => targets[i]?.toLowerCase().includes(name.toLowerCase()));
  const shareWith = (holds) =>
    share(rows, (row, i) => predictions[i].relations.some(({ targets }) => holds(targets, row)));
  return {
    anyRelation: shareWith(() => true),
    bothTargets: shareWith((targets, row) =>
      [row, swapped(row)].some((one) => names(targets, [one.target1, one.target2])),
    ),
    rows: rows.length,
  };
}

const SCORES = {
  'cort compsent-19': () => alone(cort, 'compsent-19'),
  'cort camera': () => alone(cort, 'camera'),
  'gcre camera': () => alone(gcre, 'camera'),
  'gcre compsent-08': () => alone(gcre, 'compsent-08'),
  'gcre compsent-19': elsewhere,
  'gcre non-comparative': () => alone(gcre, 'combined', ({ relations }) => !relations.length),
  'together, as published': () => together((text) => text),
  'together, as typed': () => together(asTyped),
};
for (const [name, score] of Object.entries(SCORES))
  if (name.includes(program.processedArgs[0])) console.log(JSON.stringify({ name, split, ...(await score()) }));
