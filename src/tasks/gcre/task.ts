import { sum } from '../../numbers';
import { f1Of, share } from '../../train/metrics';
import type { Example, Task } from '../../train/task';
import { type GcrePrediction, gcreModel } from './model';
import { type GcreRow, joinedPairs, readGcreRows, relationKey } from './rows';
import { GcreSettings, gcreDefaults } from './settings';
import { spansModel } from './spans';
import { substituted } from './substitute';
import { taggerModel } from './tagger';

const MODELS = { generate: gcreModel, tagger: taggerModel, crf: taggerModel, spans: spansModel };

/** The groups of the paper's Table 3, by how many relations a sentence has. */
const groupOf = (relations: number) => (relations > 2 ? '>2' : String(relations));

function score(rows: GcreRow[], predictions: GcrePrediction[]) {
  const counts = rows.map(({ relations }, i) => {
    if (!relations) throw new RangeError('GCRE-GPT needs relations on every row that it is scored on');
    const [gold, predicted] = [relations, predictions[i].relations].map((list) => new Set(list.map(relationKey)));
    return {
      gold: gold.size,
      predicted: predicted.size,
      correct: [...predicted].filter((key) => gold.has(key)).length,
    };
  });
  const micro = (some: typeof counts) => {
    const [correct, predicted, gold] = (['correct', 'predicted', 'gold'] as const).map((key) =>
      sum(some.map((count) => count[key])),
    );
    return { ...f1Of(correct, predicted, gold), rows: some.length };
  };
  const empty = counts.filter(({ gold }) => !gold);
  const groups = [...new Set(counts.map(({ gold }) => groupOf(gold)))].sort();
  return {
    ...micro(counts),
    ...(empty.length && { leftAlone: share(empty, ({ predicted }) => !predicted) }),
    byRelations: Object.fromEntries(
      groups.map((group) => [group, micro(counts.filter(({ gold }) => groupOf(gold) === group))]),
    ),
    truncated: predictions.filter(({ truncated }) => truncated).length,
    unfinished: predictions.filter(({ unfinished }) => unfinished).length,
  };
}

export const gcre: Task<GcreSettings, GcreRow, Example, GcrePrediction> = {
  name: 'gcre',
  schema: GcreSettings,
  adjustable: ['decoding', 'threshold', 'maxOutput'],
  defaults: gcreDefaults,
  read: readGcreRows,
  augment: (rows, { augment, seed }) => joinedPairs(rows, Math.round(augment * rows.length), seed),
  vary: (row, { substitute }, random, rows) => (substitute ? substituted(row, rows, substitute, random) : row),
  build: (parameters, architecture, tokenizer, settings) =>
    MODELS[settings.method](parameters, architecture, tokenizer, settings),
  score,
  selectBy: 'f1',
};
