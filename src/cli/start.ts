// `npm start`: trains CORT on the embedded sample, then shows what it has learned.

import { existsSync } from 'node:fs';
import { openDataset } from '../node/datasets';
import { openRun } from '../node/runs';
import { swapped } from '../tasks/cort/rows';
import { cort } from '../tasks/cort/task';
import { TASKS } from '../tasks/run';
import { formatTable } from './format';
import { note, print, runProgram } from './shell';
import { runTraining } from './train';

const MODEL = 'distilbert/distilbert-base-uncased';
/** So few rows need more passes and a higher rate than a real data set. */
const RECIPE = { epochs: 6, lr: 1e-4 };
const SHOWN = 4;

let number = 1;
while (existsSync(`runs/sample-${number}`)) number++;
const out = `runs/sample-${number}`;

await runProgram(() => {
  note(`Training CORT from ${MODEL} on the embedded sample (made-up, model-labelled sentences).`);
  return runTraining(TASKS.cort, { model: MODEL, data: 'sample', out, set: RECIPE }, async (_, device) => {
    const predictor = await (await openRun(out, cort)).load(device);
    const rows = await cort.read(await openDataset('sample', 'test'), { labelled: true });
    const { accuracy } = await predictor.evaluate(rows);
    await print(`\nAccuracy on ${rows.length} held-out sentences: ${Number(accuracy).toFixed(3)}`);

    for (const row of rows.filter(({ target1, target2 }) => target1 && target2).slice(0, SHOWN)) {
      const orders = [row, swapped(row)];
      const answers = await predictor.predict(orders);
      const lines = answers.map(({ label, score }, i) => [
        '',
        `${orders[i].target1} vs. ${orders[i].target2}`,
        String(label),
        Number(score).toFixed(2),
      ]);
      await print(`\n${row.sentence}\n${formatTable(lines)}`);
    }
    await print(`\nThe model is in ${out}. Try it on your own table: npx versus predict ${out} FILE`);
  });
});
