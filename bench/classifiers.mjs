// Runs the nine feature classifiers of CORT's Table 2 in scikit-learn and XGBoost, into the folder that `reproduce --out` reads.
//
//   pip install scikit-learn xgboost
//   npm run build && PYTHON=python3 node bench/classifiers.mjs [FOLDER]

import { execFileSync } from 'node:child_process';
import { Command } from 'commander';
import { findLoosely, papersHost, slug, splitRows, writePredictions } from '#internals';
import { cort } from '#library';

const [out] = new Command('node bench/classifiers.mjs')
  .argument('[folder]', 'where the runs are kept', 'runs/papers')
  .parse().processedArgs;
const host = papersHost(out, console.error);

/** The words between the two targets or, if one is missing, the whole sentence. */
function middleOf(row) {
  const { sentence, target1, target2 } = row;
  const [first, second] = [target1, target2].map((target) => target && findLoosely(sentence, target));
  return first && second ? sentence.slice(Math.min(first[1], second[1]), Math.max(first[0], second[0])) : sentence;
}

const labelOf = (row) => row.label;

for (const data of ['camera', 'compsent-19']) {
  const [train, test] = [await splitRows(cort, data, 'train', host), await splitRows(cort, data, 'test', host)];
  const input = JSON.stringify({ train: train.map(middleOf), labels: train.map(labelOf), test: test.map(middleOf) });
  const { versions, predictions } = JSON.parse(
    execFileSync(process.env.PYTHON ?? 'python3', [`${import.meta.dirname}/sklearn/classifiers.py`], {
      input,
      encoding: 'utf8',
    }),
  );
  for (const [name, labels] of Object.entries(predictions)) {
    const store = host.store(`${slug(name)}-${data}`);
    await writePredictions(
      store,
      {},
      labels.map((label) => ({ label })),
    );
    await store.write('result.json', `${JSON.stringify({ format: 1, task: 'cort', inputs: { data }, versions })}\n`);
  }
}
